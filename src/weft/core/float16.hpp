#pragma once

#include <cstdint>
#include <cstring>

#include "weft/core/portable.hpp"

// The two 16-bit floats as storage: convert to `float` to compute. They round to nearest, ties to
// even, alike on a host and in a kernel. Kokkos's own are 32 bits wide in a build without a GPU.
namespace weft {

namespace detail {

template <class To, class From>
WEFT_HOST_DEVICE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// `bits / 2^shift`, to nearest, ties to even.
WEFT_HOST_DEVICE inline std::uint32_t round_off(std::uint32_t bits, unsigned shift) {
  return (bits + ((1U << (shift - 1)) - 1) + ((bits >> shift) & 1U)) >> shift;
}

inline constexpr std::uint32_t float_magnitude = 0x7FFF'FFFF;
inline constexpr std::uint32_t float_infinity = 0x7F80'0000;

}  // namespace detail

/// IEEE 754 binary16, with the bytes of CUDA's `__half`.
struct Float16 {
  std::uint16_t bits;

  Float16() = default;

  WEFT_HOST_DEVICE explicit Float16(float value) {
    const auto wide = detail::same_bits<std::uint32_t>(value);
    const std::uint32_t magnitude = wide & detail::float_magnitude;
    // Floats near 0.5 are 2^-24 apart, as subnormals are here, so this sum does the rounding.
    const std::uint32_t subnormal =
        detail::same_bits<std::uint32_t>(detail::same_bits<float>(magnitude) + 0.5F) - 0x3F00'0000;
    std::uint32_t narrow = detail::round_off(magnitude - rebias, 13);
    narrow = magnitude < rebias + (1U << 23U) ? subnormal : narrow;
    narrow = narrow > infinity ? infinity : narrow;
    narrow = magnitude > detail::float_infinity ? 0x7E00 : narrow;
    bits = static_cast<std::uint16_t>(narrow | ((wide >> 16U) & 0x8000U));
  }

  WEFT_HOST_DEVICE explicit operator float() const {
    const std::uint32_t magnitude = bits & 0x7FFFU;
    const auto subnormal = detail::same_bits<std::uint32_t>(
        static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
    std::uint32_t wide = (magnitude << 13U) + (magnitude >= infinity ? 2 * rebias : rebias);
    wide = magnitude < 0x400 ? subnormal : wide;
    return detail::same_bits<float>(wide | ((bits & 0x8000U) << 16U));
  }

 private:
  static constexpr std::uint32_t rebias = (127U - 15U) << 23U;
  static constexpr std::uint32_t infinity = 0x7C00;
};

/// The upper half of a `float`, with the bytes of CUDA's `__nv_bfloat16`.
struct BFloat16 {
  std::uint16_t bits;

  BFloat16() = default;

  WEFT_HOST_DEVICE explicit BFloat16(float value) {
    const auto wide = detail::same_bits<std::uint32_t>(value);
    const bool is_nan = (wide & detail::float_magnitude) > detail::float_infinity;
    bits = static_cast<std::uint16_t>(is_nan ? 0x7FC0 : detail::round_off(wide, 16));
  }

  WEFT_HOST_DEVICE explicit operator float() const {
    return detail::same_bits<float>(static_cast<std::uint32_t>(bits) << 16U);
  }
};

}  // namespace weft
