#pragma once

#include <cstdint>
#include <string>

#include "train/pairs.hpp"
#include "weft/state/state.hpp"

namespace weft::app {

/// Notices that training has diverged. Adagrad bounds each step, so too high a rate gives no NaN;
/// it gives a loss far above that of untrained vectors. The guard is part of the checkpoint, so a
/// resumed run is judged exactly as an unbroken one.
class DivergenceGuard {
 public:
  explicit DivergenceGuard(const Recipe& recipe);

  /// Takes a step's loss over all ranks, and throws a `numeric` Error if the loss of late is too
  /// high. All ranks throw alike.
  void add(const Loss& loss);

  /// Judges what is left at the end of the run, and refuses a run that had no pair to learn from.
  void finish();

  void describe(State& state, const std::string& name);

 private:
  void judge();

  double untrained_loss_;
  Loss recent_;
  std::int64_t recent_steps_ = 0;
  std::int64_t all_contexts_ = 0;
};

}  // namespace weft::app
