#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {

/// The nearest whole number to a `fraction` of `count`.
inline std::int64_t count_held_out(std::int64_t count, double fraction) {
  if (std::isnan(fraction) || fraction < 0 || fraction > 1)
    bad_input("the fraction to hold out is {}; use 0 to 1", fraction);
  return std::min<std::int64_t>(std::llround(fraction * static_cast<double>(count)), count);
}

}  // namespace weft::detail
