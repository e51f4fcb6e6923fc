#pragma once

#include <array>
#include <cstdint>

#include "train/pairs.hpp"

namespace weft::app::simd {

/// Where the rows and gradients of one sample are, numbered from its first centre and its first
/// negative. The SIMD loops take whole vectors only, so rows whose length is no multiple of
/// `lane_count` are copied into scratch space and padded with zeros.
class SampleRows {
 public:
  SampleRows(const GradientWork& work, std::int64_t sample);

  /// Copies padded gradients to where they belong.
  void finish() const;

  int centres = 0;
  int negatives = 0;
  std::int64_t dim = 0;  ///< With the padding.
  const Reach* reach = nullptr;

  std::array<const float*, block_tokens> input;
  std::array<const float*, block_tokens> context;
  std::array<const float*, block_tokens> negative;
  float* input_gradients = nullptr;
  float* context_gradients = nullptr;
  float* negative_gradients = nullptr;

 private:
  void pad();

  std::int64_t true_dim_;
  std::array<float*, 3> true_gradients_{};
};

}  // namespace weft::app::simd
