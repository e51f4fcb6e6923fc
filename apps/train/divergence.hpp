#pragma once

#include <cstdint>
#include <string>

#include "train/pairs.hpp"
#include "weft/state/state.hpp"

namespace weft::app {

/// Notices that training has diverged. Adagrad bounds each step, so too high a rate gives no NaN;
/// it gives a loss far above that of untrained vectors. The guard is part of the checkpoint, so a
/// resumed run is judged exactly as an unbroken one. Local, and all ranks throw alike.
class DivergenceGuard {
 public:
  /// A trained model may begin worse than untrained vectors, on data that is unlike its own. Its
  /// first loss then takes the place of theirs.
  explicit DivergenceGuard(const Recipe& recipe, bool starts_trained = false);

  /// Takes a step's loss over all ranks. Throws a `numeric` Error once that has long been too high.
  void add(const Loss& loss);

  /// Refuses a run that ends worse than it began, or that had no pair to learn from.
  void finish() const;

  /// Judged by the loss of the latest steps.
  [[nodiscard]] bool is_worse_than_untrained() const;

  void describe(State& state, const std::string& name);

 private:
  [[nodiscard]] Loss recent() const { return Loss(latest_) += open_; }
  [[nodiscard]] double baseline() const;
  [[noreturn]] void refuse(const Loss& loss) const;

  double untrained_loss_;
  bool starts_trained_;
  Loss first_;   // reading, if it does
  Loss open_;    // steps since the last reading, which needs enough pairs to mean something
  Loss latest_;  // that reading
  std::int64_t high_readings_ = 0;  // in a row
};

}  // namespace weft::app
