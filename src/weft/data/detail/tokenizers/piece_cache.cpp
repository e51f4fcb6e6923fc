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

inline std::size_t hash_of_key(const std::array<std::uint64_t, 2>& key) {
  const __uint128_t mixed =
      static_cast<__uint128_t>(key[0] ^ 0xbf58476d1ce4e5b9) * (key[1] ^ 0x9e3779b97f4a7c15);
  return (static_cast<std::size_t>(mixed >> 64U) ^ static_cast<std::size_t>(mixed)) >> 24U;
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
  return sets_[hash_of_key(key) & (sets_.size() - 1)];
}

// The pieces that are not known go to the model together, and their ids are put in afterwards.
void PieceCache::encode(const Pieces& pieces, IdList& ids) {
  const char* const text = pieces.text.data();
  std::size_t start = 0;
  for (std::span rest = pieces.ends.all(); !rest.empty();) {
    const std::span ends = rest.first(std::min(batch, rest.size()));
    look_up(text, start, ends);
    for (const Miss& miss : misses_.all())
      add_missed(
          {text + (miss.piece == 0 ? start : ends[miss.piece - 1]), text + ends[miss.piece]});
    model_.encode_all(new_pieces_, std::span(new_ids_).first(new_pieces_.size()));

    std::size_t copied = 0;
    for (std::size_t at = 0; const Miss& miss : misses_.all()) {
      ids.append(hits_.all().subspan(copied, miss.place - copied));
      copied = miss.place;
      const auto* const known = std::get_if<0>(&answers_[at]);
      ids.append(known != nullptr
                     ? *known
                     : std::span<const std::int32_t>(new_ids_[std::get<1>(answers_[at])]));
      ++at;
    }
    ids.append(hits_.all().subspan(copied));
    for (std::size_t at = 0; at < new_pieces_.size(); ++at)
      remember(new_keys_[at], new_pieces_[at], new_ids_[at]);
    answers_.clear();
    new_keys_.clear();
    new_pieces_.clear();
    start = ends.back();
    rest = rest.subspan(ends.size());
  }
}

// With no branch that depends on the text. Keys are made ahead, so that their entries are on their
// way from memory meanwhile.
void PieceCache::look_up(const char* text, std::size_t start, std::span<const std::uint32_t> ends) {
  constexpr std::size_t lead = 48;
  std::array<Key, batch> keys;
  std::array<const Set*, batch> sets;
  const std::span<const Set> all_sets = sets_;
  const auto prepare = [&](std::size_t at) {
    keys[at] = short_key(text + start, ends[at] - start);
    sets[at] = &all_sets[hash_of_key(keys[at]) & (all_sets.size() - 1)];
    __builtin_prefetch(sets[at]);
    start = ends[at];
  };
  hits_.clear();
  misses_.clear();
  std::int32_t* const hits = hits_.room_for(4 * ends.size());
  Miss* const misses = misses_.room_for(ends.size());
  std::size_t hit_ids = 0;
  std::size_t missed = 0;
  for (std::size_t at = 0; at < std::min(lead, ends.size()); ++at) prepare(at);
  for (std::size_t at = 0; at < ends.size(); ++at) {
    if (at + lead < ends.size()) prepare(at + lead);
    const auto& entries = sets[at]->entries;
    const Entry& entry = entries[static_cast<std::size_t>(!are_equal(entries[0].key, keys[at]))];
    const std::uint32_t head = entry.ids[0];
    const std::uint32_t count =
        head >> 24U & (0U - static_cast<std::uint32_t>(are_equal(entry.key, keys[at])));
    std::memcpy(hits + hit_ids, entry.ids.data(), sizeof entry.ids);
    hits[hit_ids] = static_cast<std::int32_t>(head & id_bits);
    misses[missed] = {static_cast<std::uint32_t>(at), static_cast<std::uint32_t>(hit_ids)};
    missed += static_cast<std::size_t>(count == 0);
    hit_ids += count;
  }
  hits_.grow(hit_ids);
  misses_.grow(missed);
}

void PieceCache::add_missed(std::string_view piece) {
  const bool is_short = piece.size() <= longest_short_piece;
  const Key key =
      is_short ? short_key(piece.data(), piece.size()) : Key{hash_of(piece), piece.size()};
  for (const Entry& entry : set_of(key).entries) {
    if (!are_equal(entry.key, key)) continue;
    const auto known = std::span<const std::int32_t>(overflow_).subspan(entry.ids[1], entry.ids[0]);
    if (!is_short && std::memcmp(known.data() + known.size(), piece.data(), piece.size()) != 0)
      continue;
    answers_.emplace_back(known);
    return;
  }
  std::size_t at = 0;
  while (at < new_keys_.size() && (!are_equal(new_keys_[at], key) || new_pieces_[at] != piece))
    ++at;
  answers_.emplace_back(at);
  if (at < new_keys_.size()) return;
  new_keys_.push_back(key);
  new_pieces_.push_back(piece);
  if (at == new_ids_.size()) new_ids_.emplace_back();
  if (new_ids_[at].capacity() > longest_piece) new_ids_[at] = std::vector<std::int32_t>();
  new_ids_[at].clear();
}

void PieceCache::remember(const Key& key, std::string_view piece,
                          std::span<const std::int32_t> ids) {
  if (piece.size() > longest_piece || ids.size() > id_bits) return;
  if (overflow_.size() > 8 * sets_.size() + 4 * longest_piece) {
    overflow_.clear();
    std::ranges::fill(sets_, Set());
  }
  auto& [newer, older] = set_of(key).entries;
  older = newer;
  const auto count = static_cast<std::uint32_t>(ids.size());
  newer = {key, {count, static_cast<std::uint32_t>(overflow_.size())}};
  const bool is_short = piece.size() <= longest_short_piece;
  if (is_short && count >= 1 && count <= newer.ids.size()) {
    std::ranges::copy(ids, newer.ids.begin());
    newer.ids[0] |= count << 24U;
    return;
  }
  overflow_.insert(overflow_.end(), ids.begin(), ids.end());
  if (is_short) return;
  const std::size_t place = overflow_.size();
  overflow_.resize(place + piece.size() / 4 + 1);
  std::memcpy(&overflow_[place], piece.data(), piece.size());
}

}  // namespace weft::detail::tokenizers
