#include "train/divergence.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

#include "common/command.hpp"

namespace weft::app {
namespace {

constexpr std::int64_t contexts_per_reading = 2000;
constexpr std::int64_t min_contexts_to_judge = 100;

// Sound runs on a small vocabulary overshoot for a few dozen steps, and then recover.
constexpr double high_ratio = 3;
constexpr std::int64_t tolerated_high_readings = 128;

constexpr double worse_ratio = 1.1;

}  // namespace

DivergenceGuard::DivergenceGuard(const Recipe& recipe, bool starts_trained)
    : untrained_loss_(static_cast<double>(1 + recipe.negatives) * std::numbers::ln2),
      starts_trained_(starts_trained) {}

double DivergenceGuard::baseline() const {
  if (!starts_trained_) return untrained_loss_;
  return std::max(untrained_loss_, (first_.contexts > 0 ? first_ : open_).mean());
}

void DivergenceGuard::add(const Loss& loss) {
  open_ += loss;
  if (open_.contexts < contexts_per_reading) return;
  latest_ = std::exchange(open_, {});
  if (first_.contexts == 0) first_ = latest_;
  high_readings_ = latest_.mean() > high_ratio * baseline() ? high_readings_ + 1 : 0;
  if (high_readings_ > tolerated_high_readings) refuse(latest_);
}

void DivergenceGuard::finish() const {
  if (recent().contexts == 0) {
    bad_input(
        "there was nothing to learn from: after thinning, no two words were left in one document. "
        "Give more text or use --sample 0, with another --out");
  }
  if (is_worse_than_untrained()) refuse(recent());
}

bool DivergenceGuard::is_worse_than_untrained() const {
  return recent().contexts >= min_contexts_to_judge && recent().mean() > worse_ratio * baseline();
}

void DivergenceGuard::refuse(const Loss& loss) const {
  throw Error(Error::Kind::numeric,
              fmt::format("the loss is {:.1f}, and untrained vectors have {:.1f}", loss.mean(),
                          untrained_loss_));
}

void DivergenceGuard::describe(State& state, const std::string& name) {
  state.add(name + ".open_units", open_.units);
  state.add(name + ".open_contexts", open_.contexts);
  state.add(name + ".latest_units", latest_.units);
  state.add(name + ".latest_contexts", latest_.contexts);
  state.add(name + ".high_readings", high_readings_);
  if (!starts_trained_) return;
  state.add(name + ".first_units", first_.units);
  state.add(name + ".first_contexts", first_.contexts);
}

}  // namespace weft::app
