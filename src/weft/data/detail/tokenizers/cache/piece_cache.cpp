#include "weft/data/detail/tokenizers/cache/piece_cache.hpp"

#include <bit>
#include <cstring>

#include "weft/core/detail/encoding/checksum.hpp"

namespace weft::detail::tokenizers {
namespace {

constexpr std::size_t longest_piece = 1024;

bool are_equal(const Key& first, const Key& second) {
  return first[0] == second[0] && first[1] == second[1];
}

}  // namespace

PieceCache::PieceCache(const Model& model, std::size_t most)
    : model_(model), sets_(std::bit_ceil(std::clamp<std::size_t>(most / 2, 1, most_sets))) {}

// The pieces that are not known go to the model together, and their ids are put in afterwards.
void PieceCache::encode(const Pieces& pieces, IdList& ids) {
  const char* const text = pieces.text.data();
  std::size_t start = 0;
  for (std::span rest = pieces.ends.all(); !rest.empty();) {
    const std::span ends = rest.first(std::min(pieces_in_batch, rest.size()));
    hits_.clear();
    misses_.clear();
    look_up(sets_.all(), text, start, ends, hits_, misses_);
    for (const Miss& miss : misses_.all())
      add_missed({text + (miss.piece == 0 ? start : ends[miss.piece - 1]), text + ends[miss.piece]},
                 miss.key);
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

void PieceCache::add_missed(std::string_view piece, Key key) {
  const bool is_short = piece.size() <= longest_short_piece;
  if (!is_short) key = {hash_of(piece), piece.size()};
  for (const Entry& entry : entries_for(key)) {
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
    std::ranges::fill(sets_.all(), EntrySet());
  }
  auto& [newer, older] = entries_for(key);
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
