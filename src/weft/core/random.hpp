#pragma once

#include <cstdint>

#include "weft/core/portable.hpp"

namespace weft {

/// Counter-based random numbers: a draw is a pure function of the seed and a position, so it
/// does not matter which rank or thread makes it, or in what order. Usable inside kernels.
///
/// Draw k is output k of the SplitMix64 generator (Steele, Lea and Flood, 2014). Not for secrets.
class Random {
 public:
  WEFT_HOST_DEVICE constexpr explicit Random(std::uint64_t seed) : key_(mix(seed + increment)) {}

  /// An independent generator for one purpose, epoch or sample.
  [[nodiscard]] WEFT_HOST_DEVICE constexpr Random stream(std::uint64_t label) const {
    return Random(bits(label));
  }

  [[nodiscard]] WEFT_HOST_DEVICE constexpr std::uint64_t bits(std::uint64_t position) const {
    return mix(key_ + (position + 1) * increment);
  }

  /// Uniform in [0, 1), in steps of 2^-24.
  [[nodiscard]] WEFT_HOST_DEVICE constexpr float uniform(std::uint64_t position) const {
    return static_cast<float>(bits(position) >> 40U) * 0x1p-24F;
  }

 private:
  static constexpr std::uint64_t increment = 0x9e3779b97f4a7c15;

  WEFT_HOST_DEVICE static constexpr std::uint64_t mix(std::uint64_t value) {
    value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27U)) * 0x94d049bb133111eb;
    return value ^ (value >> 31U);
  }

  std::uint64_t key_;
};

}  // namespace weft
