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

/// Walker's alias method: pick a slot evenly, then its `word` by this chance, or else `other`.
struct AliasSlot {
  std::uint32_t threshold;
  std::int32_t word;
  std::int32_t other;
};

struct NegativeSlots {
  std::vector<AliasSlot> slots;
  std::vector<std::int32_t> first_slot;  ///< Of each stratum, and one more.
};

/// Gives each word a chance in proportion to its count to the power 3/4. The words are cut, in
/// their order, into *strata* of equal chance, each with slots of its own. A word may lie in
/// several.
NegativeSlots negative_slots(std::span<const Word> vocabulary, int strata);

}  // namespace weft::app
