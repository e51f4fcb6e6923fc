#pragma once

#include <cstddef>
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

  /// A host's threads add to copies of their own, since a row that two share would keep moving
  /// between their caches. The first copy is the arrays above; the others lie `copy_rows` apart in
  /// these.
  int copies = 1;
  bool shares_copies = false;  ///< Whether there are more threads, which must then lock.
  std::int64_t copy_rows = 0;
  SumHeader* copied_headers = nullptr;
  std::byte* copied_sums = nullptr;

  [[nodiscard]] std::int64_t sum_bytes() const { return std::int64_t{dim} * (is_wide ? 8 : 4); }

  [[nodiscard]] RunningSums copy(int number) const {
    RunningSums copy = *this;
    if (number == 0) return copy;
    copy.headers = copied_headers + (number - 1) * copy_rows;
    copy.sums = copied_sums + (number - 1) * copy_rows * sum_bytes();
    return copy;
  }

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

/// The host's way to add, to the calling thread's copy. Returns the largest `magnitude_bits` of a
/// value that it clipped, or 0.
std::int32_t add_on_host(const RunningSums& sums, const GradientBlock& block);

namespace simd {

/// The same for one copy.
std::int32_t add_block(const RunningSums& sums, const GradientBlock& block);

/// Leaves the totals of all copies, for the sums in [begin, end), in the first.
void merge_copies(const RunningSums& sums, std::int64_t begin, std::int64_t end);

}  // namespace simd
}  // namespace weft::detail
