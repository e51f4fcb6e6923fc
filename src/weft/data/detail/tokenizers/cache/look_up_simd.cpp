#include <cstring>

#include "weft/data/detail/tokenizers/cache/entries.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/data/detail/tokenizers/cache/look_up_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::tokenizers::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::Full128<std::uint64_t> key_lanes;

struct KeyMask {
  Key bytes;
  Key length;
};

/// For each length. Longer pieces get a key that no entry has.
constexpr auto key_masks = [] {
  std::array<KeyMask, longest_short_piece + 2> masks{};
  for (std::size_t length = 1; length < masks.size(); ++length) {
    masks[length].length[1] = length << 56U;
    if (length > longest_short_piece) break;
    masks[length].bytes = masks[length - 1].bytes;
    masks[length].bytes[(length - 1) / 8] |= std::uint64_t{0xff} << (length - 1) % 8 * 8;
  }
  return masks;
}();

HWY_INLINE auto load(const Key& key) {
  return hn::LoadU(key_lanes, key.data());
}

HWY_INLINE std::size_t has_key(const Entry& entry, const Key& key) {
  return static_cast<std::size_t>(hn::AllTrue(key_lanes, hn::Eq(load(entry.key), load(key))));
}

}  // namespace

// With no branch that depends on the text. Keys are made ahead, so that their entries are on their
// way from memory meanwhile.
void look_up(std::span<const EntrySet> sets, const char* text, std::size_t start,
             std::span<const std::uint32_t> ends, IdList& hits, GrowingList<Miss>& misses) {
  constexpr std::size_t lead = 48;
  constexpr hn::Full128<std::uint8_t> text_lanes;
  std::array<Key, pieces_in_batch> keys;
  std::array<const EntrySet*, pieces_in_batch> own_sets;
  const auto prepare = [&](std::size_t at) HWY_ATTR {
    const KeyMask& mask = key_masks[std::min(ends[at] - start, longest_short_piece + 1)];
    const auto bytes = hn::BitCast(
        key_lanes, hn::LoadU(text_lanes, reinterpret_cast<const std::uint8_t*>(text + start)));
    hn::StoreU(hn::OrAnd(load(mask.length), bytes, load(mask.bytes)), key_lanes, keys[at].data());
    own_sets[at] = &sets[set_of(keys[at], sets.size())];
    __builtin_prefetch(own_sets[at]);
    start = ends[at];
  };

  std::int32_t* const ids = hits.room_for(4 * ends.size());
  Miss* const missed = misses.room_for(ends.size());
  std::size_t id_count = 0;
  std::size_t miss_count = 0;
  const auto probe = [&](std::size_t at) HWY_ATTR {
    const auto& entries = own_sets[at]->entries;
    const Entry& entry = entries[has_key(entries[1], keys[at])];
    const std::uint32_t head = entry.ids[0];
    const std::size_t count = head >> 24U & (0 - has_key(entry, keys[at]));
    std::memcpy(ids + id_count, entry.ids.data(), sizeof entry.ids);
    ids[id_count] = static_cast<std::int32_t>(head & id_bits);
    missed[miss_count].piece = static_cast<std::uint32_t>(at);
    missed[miss_count].place = static_cast<std::uint32_t>(id_count);
    miss_count += static_cast<std::size_t>(count == 0);
    id_count += count;
  };

  const std::size_t ahead = std::min(lead, ends.size());
  for (std::size_t at = 0; at < ahead; ++at) prepare(at);
  for (std::size_t at = ahead; at < ends.size(); ++at) {
    prepare(at);
    probe(at - ahead);
  }
  for (std::size_t at = ends.size() - ahead; at < ends.size(); ++at) probe(at);
  for (Miss& miss : std::span(missed, miss_count)) miss.key = keys[miss.piece];
  hits.grow(id_count);
  misses.grow(miss_count);
}

}  // namespace weft::detail::tokenizers::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::tokenizers {

HWY_EXPORT(look_up);

void look_up(std::span<const EntrySet> sets, const char* text, std::size_t start,
             std::span<const std::uint32_t> ends, IdList& hits, GrowingList<Miss>& misses) {
  HWY_DYNAMIC_DISPATCH(look_up)(sets, text, start, ends, hits, misses);
}

}  // namespace weft::detail::tokenizers
#endif
