#pragma once

#include <cstdint>

#include "weft/numeric/detail/fixed_point.hpp"

// Sums in fixed point that gradients are added to as they are computed.
namespace weft::detail {

struct SumHeader {
  float units_per_one;

  // For the host's loops, which lock a whole row, and overwrite it first in place of zeroing it.
  std::int16_t is_locked;
  std::int16_t is_started;
};

struct RunningSums {
  const std::int32_t* sum_of = nullptr;  ///< For each index.
  std::int64_t indices = 0;
  SumHeader* headers = nullptr;
  void* sums = nullptr;
  int dim = 0;
  std::int32_t bound_bits = 0;  ///< The `magnitude_bits` that values are clipped to.
  bool is_wide = false;
  bool has_threads = false;

  [[nodiscard]] WEFT_HOST_DEVICE float clipped(float value) const {
    if (magnitude_bits(value) <= bound_bits) return value;
    return value < 0 ? -from_bits(bound_bits) : from_bits(bound_bits);
  }
};

/// `count` consecutive indices' gradients, `stride` floats apart, for `columns` from
/// `first_column`.
struct GradientBlock {
  std::int64_t first_index;
  std::int64_t count;
  const float* values;
  std::int64_t stride;
  int first_column;
  int columns;
};

namespace simd {

/// The host's way to add. Returns the largest `magnitude_bits` of a value that it clipped, or 0.
std::int32_t add_block(const RunningSums& sums, const GradientBlock& block);

}  // namespace simd
}  // namespace weft::detail
