#include "weft/data/detail/tokenizers/piece_cache.hpp"

#include <bit>
#include <cstring>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/memory/huge_pages.hpp"

namespace weft::detail::tokenizers {
namespace {

constexpr std::size_t longest_short_piece = 15;
constexpr std::size_t longest_piece = 1024;
constexpr std::size_t most_sets = 1 << 19;
constexpr std::uint32_t id_bits = 0xffffff;

/// For each length: the bits of the bytes. Longer pieces get a key that no entry has.
constexpr auto key_masks = [] {
  std::array<std::array<std::uint64_t, 2>, longest_short_piece + 2> masks{};
  for (std::size_t length = 1; length <= longest_short_piece; ++length) {
    masks[length] = masks[length - 1];
    masks[length][(length - 1) / 8] |= std::uint64_t{0xff} << (length - 1) % 8 * 8;
  }
  return masks;
}();

inline std::array<std::uint64_t, 2> short_key(const char* piece, std::size_t length) {
  length = std::min(length, longest_short_piece + 1);
  std::array<std::uint64_t, 2> key;
  std::memcpy(key.data(), piece, sizeof key);
  return {key[0] & key_masks[length][0], (key[1] & key_masks[length][1]) | length << 56U};
}

inline bool are_equal(const std::array<std::uint64_t, 2>& first,
                      const std::array<std::uint64_t, 2>& second) {
  return ((first[0] ^ second[0]) | (first[1] ^ second[1])) == 0;
}

}  // namespace

PieceCache::PieceCache(const Model& model, std::size_t most) : model_(model) {
  const std::size_t count = std::bit_ceil(std::clamp<std::size_t>(most / 2, 1, most_sets));
  const std::size_t bytes = count * sizeof(Set);
  const std::size_t slack = huge_page_slack(bytes);
  memory_.reset(std::calloc(bytes + slack + sizeof(Set), 1));
  if (!memory_) throw std::bad_alloc();
  void* start = static_cast<std::byte*>(memory_.get()) +
                (slack > 0 ? start_on_huge_pages(memory_.get(), bytes) : 0);
  std::size_t room = bytes + sizeof(Set);
  sets_ = {static_cast<Set*>(std::align(alignof(Set), bytes, start, room)), count};
}

inline PieceCache::Set& PieceCache::set_of(const Key& key) const {
  const __uint128_t mixed =
      static_cast<__uint128_t>(key[0] ^ 0xbf58476d1ce4e5b9) * (key[1] ^ 0x9e3779b97f4a7c15);
  return sets_[static_cast<std::size_t>((mixed >> 64U ^ mixed) >> 24U) & (sets_.size() - 1)];
}

// Keys are made many at a time, so that their entries are on their way from memory meanwhile.
void PieceCache::encode(const Pieces& pieces, IdList& ids) {
  constexpr std::size_t batch = 256;
  struct Lookup {
    Key key;
    const Set* set;
  };
  std::array<Lookup, batch> lookups;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const char* const text = pieces.text.data();
  std::size_t start = 0;
  for (std::span ends = pieces.ends.all(); !ends.empty();) {
    const std::size_t count = std::min(batch, ends.size());
    const std::size_t first_start = start;
    for (std::size_t at = 0; at < count; start = ends[at++]) {
      const Key key = short_key(text + start, ends[at] - start);
      lookups[at] = {key, &set_of(key)};
      __builtin_prefetch(lookups[at].set);
    }
    for (std::size_t at = 0; at < count; ++at) {
      std::int32_t* const first = ids.room_for(4 * batch);
      std::int32_t* out = first;
      for (; at < count; ++at) {
        const auto& [key, set] = lookups[at];
        const Entry& entry = set->entries[are_equal(set->entries[0].key, key) ? 0 : 1];
        const std::uint32_t head = entry.ids[0];
        if (!are_equal(entry.key, key) || head <= id_bits) break;
        std::memcpy(out, entry.ids.data(), sizeof entry.ids);
        out[0] = static_cast<std::int32_t>(head & id_bits);
        out += head >> 24U;
      }
      ids.grow(static_cast<std::size_t>(out - first));
      if (at < count)
        encode_otherwise({text + (at == 0 ? first_start : ends[at - 1]), text + ends[at]}, ids);
    }
    ends = ends.subspan(count);
  }
}

void PieceCache::encode_otherwise(std::string_view piece, IdList& ids) {
  const bool is_short = piece.size() <= longest_short_piece;
  const Key key =
      is_short ? short_key(piece.data(), piece.size()) : Key{hash_of(piece), piece.size()};
  for (const Entry& entry : set_of(key).entries) {
    if (!are_equal(entry.key, key)) continue;
    const std::span known = std::span(overflow_).subspan(entry.ids[1], entry.ids[0]);
    if (is_short || std::memcmp(known.data() + known.size(), piece.data(), piece.size()) == 0)
      return ids.append(known);
  }
  encoded_.clear();
  model_.encode(piece, encoded_);
  if (piece.size() <= longest_piece && encoded_.size() <= id_bits) remember(key, piece);
  ids.append(encoded_);
}

void PieceCache::remember(const Key& key, std::string_view piece) {
  if (overflow_.size() > 8 * sets_.size() + 4 * longest_piece) {
    overflow_.clear();
    std::ranges::fill(sets_, Set());
  }
  auto& [newer, older] = set_of(key).entries;
  older = newer;
  const auto count = static_cast<std::uint32_t>(encoded_.size());
  newer = {key, {count, static_cast<std::uint32_t>(overflow_.size())}};
  const bool is_short = piece.size() <= longest_short_piece;
  if (is_short && count >= 1 && count <= newer.ids.size()) {
    std::ranges::copy(encoded_, newer.ids.begin());
    newer.ids[0] |= count << 24U;
    return;
  }
  overflow_.insert(overflow_.end(), encoded_.begin(), encoded_.end());
  if (is_short) return;
  const std::size_t place = overflow_.size();
  overflow_.resize(place + piece.size() / 4 + 1);
  std::memcpy(&overflow_[place], piece.data(), piece.size());
}

}  // namespace weft::detail::tokenizers
