#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "weft/core/portable.hpp"

// Floats are summed as 32-bit integers, so the grouping of the sum cannot matter. If a sum has at
// most 2^h terms over all ranks, and none reaches 2^e, its unit is 2^(e + h - 30). It cannot
// overflow, and both numbers are the same however the terms are spread over ranks. They are kept as
// one exponent for many sums, and a *shift* for each. *Wide* sums have 64 bits, and split each unit
// into 2^31.
namespace weft::detail {

/// The bits of |value|. They order as the magnitudes do, with NaN above infinity.
WEFT_HOST_DEVICE inline std::int32_t magnitude_bits(float value) {
  std::int32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits & 0x7fffffff;
}

WEFT_HOST_DEVICE inline float from_bits(std::int32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

/// For a power from -126 to 127.
WEFT_HOST_DEVICE inline float power_of_two(int power) {
  return from_bits((power + 127) << 23);
}

/// Keeps every unit, and its inverse, a normal float.
inline constexpr int min_exponent = -90;

/// Of the smallest power of two above a magnitude.
WEFT_HOST_DEVICE inline int exponent_above(std::int32_t magnitude_bits) {
  const int exponent = (magnitude_bits >> 23) - 126;
  return exponent > min_exponent ? exponent : min_exponent;
}

/// No gradient may reach this, 2^32. Below it, the squares of a row's sum cannot overflow a float
/// in any realistic step.
inline constexpr std::int32_t gradient_limit_bits = (127 + 32) << 23;

template <class Sum = std::int32_t>
WEFT_HOST_DEVICE inline Sum to_units(float term, float units_per_one) {
  if constexpr (sizeof(Sum) == 4) {
    return static_cast<Sum>(std::rint(term * units_per_one));
  } else {
    return static_cast<Sum>(std::rint(static_cast<double>(term) * units_per_one * 0x1p31));
  }
}

WEFT_HOST_DEVICE inline float in_units(std::int32_t sum) {
  return static_cast<float>(sum);
}
WEFT_HOST_DEVICE inline float in_units(std::int64_t wide_sum) {
  return static_cast<float>(static_cast<double>(wide_sum) * 0x1p-31);
}

struct FixedPoint {
  int exponent;
  const std::uint8_t* shifts;  ///< For each sum.
  bool is_wide = false;

  [[nodiscard]] WEFT_HOST_DEVICE float units_per_one(std::int64_t sum) const {
    return power_of_two(30 - exponent - shifts[sum]);
  }
  [[nodiscard]] WEFT_HOST_DEVICE float unit(std::int64_t sum) const {
    return power_of_two(exponent + shifts[sum] - 30);
  }
};

}  // namespace weft::detail
