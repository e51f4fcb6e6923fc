#pragma once

#include <array>
#include <cstddef>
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

  [[nodiscard]] float* row_of(float* gradients, std::size_t row) const {
    return gradients + static_cast<std::int64_t>(row) * dim;
  }

  std::size_t centres = 0;
  std::size_t negatives = 0;
  std::int64_t dim = 0;  ///< With the padding.
  const Reach* reach = nullptr;

  /// The last centre is repeated to the end of its tile, for loops that take several at a time.
  std::array<const float*, block_tokens> input{};
  std::array<const float*, block_tokens> context{};
  std::array<const float*, std::size_t{tiles_per_block} * tile_negatives> negative{};

  float* input_gradients = nullptr;
  float* context_gradients = nullptr;
  float* negative_gradients = nullptr;

 private:
  void pad();

  std::int64_t true_dim_;
  std::array<float*, 3> true_gradients_{};
};

}  // namespace weft::app::simd
