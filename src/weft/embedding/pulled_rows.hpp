#pragma once

#include <cstdint>

#include "weft/core/detail/kernels/row_address.hpp"
#include "weft/core/portable.hpp"

namespace weft {

/// The rows of a plan's ids where they already lie, for use inside kernels. A repeated id shares
/// one copy, and a rank's own rows are not copied at all.
class PulledRows {
 public:
  PulledRows() = default;

  /// The `dim` values of the row of the plan's id number `index`.
  WEFT_HOST_DEVICE const float* operator[](std::int64_t index) const {
    return addresses_[index].floats();
  }

 private:
  friend class Table;
  explicit PulledRows(const detail::RowAddress* addresses) : addresses_(addresses) {}

  const detail::RowAddress* addresses_ = nullptr;
};

}  // namespace weft
