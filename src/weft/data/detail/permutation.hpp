#pragma once

#include <cstdint>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/random.hpp"

namespace weft::detail {

/// Where a random permutation of 0 .. size - 1 sends `index`, in O(1) and with no table.
///
/// A Feistel network permutes the numbers of some even bit count, whatever its round function.
/// Applying it again until the result is below `size` (under four times on average) gives a
/// permutation of that smaller range.
inline std::int64_t permute(const Random& random, std::int64_t index, std::int64_t size) {
  constexpr std::uint64_t rounds = 8;
  const auto half_bits = static_cast<unsigned>((bits_to_count(size) + 1) / 2);
  const std::uint64_t mask = (std::uint64_t{1} << half_bits) - 1;
  auto value = static_cast<std::uint64_t>(index);
  do {
    for (std::uint64_t round = 0; round < rounds; ++round) {
      const std::uint64_t low = value & mask;
      value = low << half_bits | (value >> half_bits ^ (random.bits(low * rounds + round) & mask));
    }
  } while (value >= static_cast<std::uint64_t>(size));
  return static_cast<std::int64_t>(value);
}

}  // namespace weft::detail
