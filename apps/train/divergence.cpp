#include "train/divergence.hpp"

#include <numbers>

#include "common/command.hpp"

namespace weft::app {
namespace {

// Enough to average out a few unlucky pairs, and the swings of a small vocabulary's first steps.
constexpr std::int64_t steps_per_verdict = 16;
constexpr std::int64_t contexts_per_verdict = 2000;
constexpr std::int64_t contexts_for_last_verdict = 100;

constexpr double tolerated_ratio = 2;

}  // namespace

DivergenceGuard::DivergenceGuard(const Recipe& recipe)
    : untrained_loss_(static_cast<double>(1 + recipe.negatives) * std::numbers::ln2) {}

void DivergenceGuard::add(const Loss& loss) {
  recent_ += loss;
  all_contexts_ += loss.contexts;
  if (++recent_steps_ >= steps_per_verdict && recent_.contexts >= contexts_per_verdict) judge();
}

void DivergenceGuard::finish() {
  if (all_contexts_ == 0) {
    bad_input(
        "there was nothing to learn from: no two words met in one document. Give more text, or use "
        "--sample 0, a lower --min-count or --documents file, with another --out");
  }
  if (recent_.contexts >= contexts_for_last_verdict) judge();
}

void DivergenceGuard::judge() {
  if (recent_.mean() > tolerated_ratio * untrained_loss_) {
    throw Error(Error::Kind::numeric,
                fmt::format("the loss is {:.1f}, and untrained vectors have {:.1f}", recent_.mean(),
                            untrained_loss_));
  }
  recent_ = {};
  recent_steps_ = 0;
}

void DivergenceGuard::describe(State& state, const std::string& name) {
  state.add(name + ".recent_units", recent_.units);
  state.add(name + ".recent_contexts", recent_.contexts);
  state.add(name + ".recent_steps", recent_steps_);
  state.add(name + ".all_contexts", all_contexts_);
}

}  // namespace weft::app
