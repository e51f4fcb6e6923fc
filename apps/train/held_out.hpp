#pragma once

#include "train/model.hpp"

namespace weft::app {

/// Measures the loss on data that is not trained on. It draws the same pairs each time, and adds up
/// integers, so the result depends on the model alone. Calls are collective.
class HeldOutLoss {
 public:
  HeldOutLoss(const Communicator& ranks, const Tokens& tokens, const Recipe& recipe);

  /// Refuses data that has no pair.
  Loss measure(Model& model, PhaseClock& clock);

 private:
  Communicator ranks_;
  std::int64_t tokens_;
  Loader loader_;
};

}  // namespace weft::app
