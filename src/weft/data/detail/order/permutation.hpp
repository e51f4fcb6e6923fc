#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "weft/core/random.hpp"

namespace weft::detail {

/// An index, and a random permutation of 0 .. size - 1 to send it through.
struct Shuffled {
  Random random{0};
  std::int64_t index = 0;
  std::int64_t size = 1;
};

inline constexpr std::size_t most_shuffled = 64;

/// Permutes each index, in O(1) and with no table. Taking many at once lets the processor overlap
/// their multiplications.
///
/// A Feistel network permutes the numbers of some even bit count, whatever its round function.
/// Applying it again until the result is below `size` (under four times on average) gives a
/// permutation of that smaller range.
inline void permute(std::span<Shuffled> all) {
  constexpr std::uint64_t rounds = 8;
  std::array<Shuffled*, most_shuffled> pending{};
  std::array<std::uint64_t, most_shuffled> values{};
  std::array<unsigned, most_shuffled> half_bits{};
  std::size_t count = 0;
  for (Shuffled& one : all) {
    pending.at(count) = &one;
    count += one.size > 1 ? 1 : 0;
  }
  while (count > 0) {
    for (std::size_t at = 0; at < count; ++at) {
      values[at] = static_cast<std::uint64_t>(pending[at]->index);
      const auto largest = static_cast<std::uint64_t>(pending[at]->size - 1);
      half_bits[at] = static_cast<unsigned>(std::bit_width(largest) + 1) / 2;
    }
    for (std::uint64_t round = 0; round < rounds; ++round) {
      for (std::size_t at = 0; at < count; ++at) {
        const std::uint64_t mask = (std::uint64_t{1} << half_bits[at]) - 1;
        const std::uint64_t low = values[at] & mask;
        const std::uint64_t noise = pending[at]->random.bits(low * rounds + round) & mask;
        values[at] = low << half_bits[at] | (values[at] >> half_bits[at] ^ noise);
      }
    }
    std::size_t kept = 0;
    for (std::size_t at = 0; at < count; ++at) {
      Shuffled* const one = pending[at];
      one->index = static_cast<std::int64_t>(values[at]);
      pending[kept] = one;
      kept += one->index >= one->size ? 1 : 0;
    }
    count = kept;
  }
}

}  // namespace weft::detail
