#pragma once

#include <bit>
#include <cstdint>

#include "weft/core/portable.hpp"

namespace weft::detail {

/// For `count >= 0` and `size > 0`. Cannot overflow.
WEFT_HOST_DEVICE constexpr std::int64_t divide_up(std::int64_t count, std::int64_t size) {
  return count / size + (count % size != 0 ? 1 : 0);
}

/// Where slice `part` starts when `count` items are cut into `parts` nearly equal slices.
WEFT_HOST_DEVICE constexpr std::int64_t slice_start(std::int64_t count, std::int64_t part,
                                                    std::int64_t parts) {
  return count / parts * part + (count % parts) * part / parts;
}

/// How many of the ascending values are at most `limit`.
template <class T>
WEFT_HOST_DEVICE constexpr std::int64_t count_up_to(const T* values, std::int64_t count, T limit) {
  std::int64_t low = 0;
  for (std::int64_t high = count; low < high;) {
    const std::int64_t middle = (low + high) / 2;
    if (values[middle] <= limit) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// The smallest b with `count <= 2^b`.
WEFT_HOST_DEVICE constexpr int bits_to_count(std::int64_t count) {
#ifdef __CUDA_ARCH__
  int bits = 0;
  for (std::int64_t rest = count - 1; rest > 0; rest >>= 1) ++bits;
  return bits;
#else
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count > 0 ? count - 1 : 0)));
#endif
}

}  // namespace weft::detail
