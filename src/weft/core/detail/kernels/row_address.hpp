#pragma once

#include "weft/core/portable.hpp"

namespace weft::detail {

/// Wrapped, because Kokkos reads a View of pointers as a View with one more axis.
struct RowAddress {
  const void* values;

  [[nodiscard]] WEFT_HOST_DEVICE const float* floats() const {
    return static_cast<const float*>(values);
  }
};

}  // namespace weft::detail
