#pragma once

#include <cstdint>

#include "weft/core/portable.hpp"

namespace weft::detail {

/// Wrapped, because Kokkos reads a View of pointers as a View with one more axis.
struct RowAddress {
  const void* values;

  [[nodiscard]] WEFT_HOST_DEVICE const float* floats() const {
    return static_cast<const float*>(values);
  }
};

/// The largest of 16, 4 and 1 that divides the size of a row and the addresses of arrays of them.
template <class... Pointers>
int alignment_of_rows(std::int64_t row_bytes, Pointers... arrays) {
  const auto bits =
      (static_cast<std::uintptr_t>(row_bytes) | ... | reinterpret_cast<std::uintptr_t>(arrays));
  if (bits % 16 == 0) return 16;
  return bits % 4 == 0 ? 4 : 1;
}

}  // namespace weft::detail
