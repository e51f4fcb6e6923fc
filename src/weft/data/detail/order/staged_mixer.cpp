#include "weft/data/detail/order/staged_mixer.hpp"

#include <map>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/order/plan.hpp"

namespace weft::detail {
namespace {

void check_stages(const Mix& first, std::span<const MixStage> later, std::int64_t last_step) {
  Mix all = first;
  std::int64_t before = 0;
  for (const auto& [step, mix] : later) {
    if (step <= before || step > last_step) {
      bad_input(
          "loader: a stage starts at step {}; use {} to {}, since the stages follow the loader's "
          "own mix and one another",
          step, before + 1, last_step);
    }
    before = step;
    try {
      checked_weights(mix);
    } catch (const Error& error) {
      bad_input("loader: in the stage from step {}: {}", step, error.what());
    }
    all.insert(all.end(), mix.begin(), mix.end());
  }
  checked_weights(all);  // for their vocabularies
}

}  // namespace

StagedMixer::StagedMixer(const Mix& first, std::span<const MixStage> later,
                         std::int64_t step_size) {
  // A mix may list one dataset several times. The nth of those is the nth of any other mix.
  std::map<std::pair<std::string, int>, std::size_t> numbers;
  std::vector<std::int64_t> given;  // by each source, before the stage that is being added
  const auto add = [&](std::int64_t start, const Mix& mix) {
    if (!stages_.empty()) {
      const Stage& last = stages_.back();
      for (std::size_t at = 0; at < last.firsts.size(); ++at)
        given[last.firsts[at].source] += last.mixer.count(at, start - starts_.back());
    }
    starts_.push_back(start);
    Stage& stage = stages_.emplace_back(Stage{Mixer(checked_weights(mix))});
    std::map<std::string, int> repeats;
    for (std::size_t at = 0; at < mix.size(); ++at) {
      const std::string name = description_of(mix[at].tokens);
      const auto [entry, is_new] = numbers.try_emplace({name, repeats[name]++}, sources_.size());
      if (is_new) sources_.push_back({mix[at].tokens});
      given.resize(sources_.size());
      if (stage.mixer.weight(at) > 0) sources_[entry->second].is_drawn = true;
      stage.firsts.push_back({entry->second, given[entry->second]});
    }
  };
  add(0, first);
  check_stages(first, later, endless / step_size);
  for (const MixStage& stage : later) add(stage.first_step * step_size, stage.mix);
}

Mixer::Draw StagedMixer::draw(std::int64_t sample) const {
  const auto number =
      static_cast<std::size_t>(count_up_to(starts_.data() + 1, std::ssize(starts_) - 1, sample));
  const Stage& stage = stages_[number];
  const Mixer::Draw within = stage.mixer.draw(sample - starts_[number]);
  const Mixer::Draw& first = stage.firsts[within.source];
  return {first.source, first.number + within.number};
}

}  // namespace weft::detail
