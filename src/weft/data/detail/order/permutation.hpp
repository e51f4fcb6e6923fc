#pragma once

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

/// Permutes each index, in O(1) and with no table. It takes up to `most_shuffled` at once, which
/// share vector instructions.
///
/// A Feistel network permutes the numbers of some even bit count, whatever its round function.
/// Applying it again until the result is below `size` (under four times on average) gives a
/// permutation of that smaller range.
void permute(std::span<Shuffled> all);

}  // namespace weft::detail
