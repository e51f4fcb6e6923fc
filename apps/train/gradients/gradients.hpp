#pragma once

#include <cstdint>

#include "train/gradients/stored_gradients.hpp"
#include "train/pairs.hpp"
#include "weft/embedding/step_rows.hpp"

namespace weft::app {

/// The gradient of the loss for every row that a step's pairs use. Local.
class Gradients {
 public:
  Gradients(const Recipe& recipe, std::int64_t max_samples);

  /// Adds each gradient to `rows`, and the loss to their tallies. Neither waits.
  void compute(const Pairs& pairs, const StepRows& rows);
  void compute(const Pairs& pairs, const StoredGradients& rows);

 private:
  template <class Rows>
  void compute_into(const Pairs& pairs, const Rows& rows);

  Recipe recipe_;
  Vector<float> slopes_;  // only the GPU-shaped kernels need them
};

}  // namespace weft::app
