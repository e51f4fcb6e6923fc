#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/data/tokens.hpp"

// Chances are thresholds: an event happens when 32 random bits are at most its threshold. They are
// computed with square roots and no `pow`, so every maths library gives the same ones.
namespace weft::app {

/// For each word, word2vec's chance of keeping a token: sqrt(r) + r, with r = sample / frequency.
/// A `sample` of 0 keeps all.
std::vector<std::uint32_t> keep_thresholds(std::span<const Word> vocabulary, double sample);

/// Walker's alias method: pick a slot evenly, then its own word by this chance, or else `other`.
struct AliasSlot {
  std::uint32_t threshold;
  std::int32_t other;
};

/// Draws each word in proportion to its count to the power 3/4.
std::vector<AliasSlot> negative_slots(std::span<const Word> vocabulary);

}  // namespace weft::app
