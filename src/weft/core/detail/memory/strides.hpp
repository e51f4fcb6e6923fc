#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/core/portable.hpp"

namespace weft::detail {

/// Where the elements of an array lie, in a form that a kernel can take.
struct Strides {
  static constexpr int most_axes = 9;  ///< A tensor's, and one for the bytes of an element.

  int axes = 0;
  std::int64_t shape[most_axes] = {};
  std::int64_t bytes[most_axes] = {};

  /// Adds an innermost axis, or merges it with the last if one runs on into the other.
  void append(std::int64_t extent, std::int64_t stride_bytes) {
    if (extent == 1) return;
    if (axes == 0 || bytes[axes - 1] != extent * stride_bytes) shape[axes++] = 1;
    shape[axes - 1] *= extent;
    bytes[axes - 1] = stride_bytes;
  }

  [[nodiscard]] bool is_dense(std::int64_t width) const {
    return axes == 0 || (axes == 1 && bytes[0] == width);
  }

  /// Of an element, by its place in row-major order.
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t offset_of(std::int64_t position) const {
    std::int64_t offset = 0;
    for (int axis = axes - 1; axis > 0; position /= shape[axis--])
      offset += position % shape[axis] * bytes[axis];
    return offset + position * bytes[0];
  }
};

/// Some of an array with gaps: `bytes` from the byte `first` of its row-major order.
struct StridedBytes {
  std::byte* array;
  Strides strides;
  std::int64_t width;  ///< Of an element.
  std::int64_t first;
  std::int64_t bytes;
};

}  // namespace weft::detail
