#pragma once

#include <array>

#include "weft/data/detail/text/growing_list.hpp"

// The layout of a PieceCache, and the loop that finds most pieces in it.
namespace weft::detail::tokenizers {

inline constexpr std::size_t longest_short_piece = 15;
inline constexpr std::size_t most_sets = 1 << 18;
inline constexpr std::size_t pieces_in_batch = 512;
inline constexpr std::uint32_t id_bits = 0xffffff;

/// A short piece's bytes, with their number in the last; or a long one's hash and length.
using Key = std::array<std::uint64_t, 2>;

struct Entry {
  Key key;

  /// The ids, with their number above the bits of the first. If that is 0, these are instead their
  /// number and their place in an overflow list, where a long piece's bytes follow them.
  std::array<std::uint32_t, 4> ids;
};

struct alignas(64) EntrySet {
  std::array<Entry, 2> entries;  ///< The older second.
};

/// `sets` is a power of two.
inline std::size_t set_of(const Key& key, std::size_t sets) {
  return (key[0] * 0xbf58476d1ce4e5b9 + key[1] * 0x9e3779b97f4a7c15) >> 46U & (sets - 1);
}

/// A piece whose ids are not in its entry.
struct Miss {
  std::uint32_t piece;
  std::uint32_t place;  ///< Among the ids of the hits.
  Key key;              ///< If it is short.
};

/// For a batch of pieces, the first of which begins at `start`. It reads 16 bytes of each.
void look_up(std::span<const EntrySet> sets, const char* text, std::size_t start,
             std::span<const std::uint32_t> ends, IdList& hits, GrowingList<Miss>& misses);

}  // namespace weft::detail::tokenizers
