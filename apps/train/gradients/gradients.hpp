#pragma once

#include <cstdint>

#include "train/pairs.hpp"
#include "weft/core/views.hpp"

namespace weft::app {

/// The gradient of the loss for every row that a step's pairs use. Local.
class Gradients {
 public:
  /// Valid until the next `compute`.
  struct Result {
    Matrix<const float> input;   ///< A row for each centre.
    Matrix<const float> output;  ///< A row for each of `Pairs::words`.
    Loss loss;
  };

  Gradients(const Recipe& recipe, std::int64_t max_samples);

  Result compute(const Pairs& pairs, PulledRows input_rows, PulledRows output_rows);

 private:
  Recipe recipe_;
  std::int64_t max_samples_;
  Vector<float> input_;
  Vector<float> output_;
  Vector<float> slopes_;  // made on first use: only the GPU-shaped kernels need it
};

}  // namespace weft::app
