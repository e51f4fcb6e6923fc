#include "weft/data/detail/text/bpe_encoder.hpp"

#include <bit>
#include <cstring>

namespace weft::detail {
namespace {

constexpr std::size_t max_key_bytes = 15;

std::size_t start_of_character(std::string_view text, std::size_t at) {
  while (continues_character(text[at])) --at;
  return at;
}

/// Of the first `length` bytes of `rest`.
std::array<std::uint64_t, 2> key_of(std::string_view rest, std::size_t length) {
  __uint128_t bytes = 0;
  if (rest.size() >= sizeof bytes) {
    std::memcpy(&bytes, rest.data(), sizeof bytes);
  } else {
    std::memcpy(&bytes, rest.data(), length);
  }
  bytes = bytes << (128 - 8 * length) | length;
  return {static_cast<std::uint64_t>(bytes), static_cast<std::uint64_t>(bytes >> 64U)};
}

template <class Plain>
void cut_out(const AddedTokens& tokens, std::string_view text, std::vector<std::int32_t>& ids,
             Plain encode_plain) {
  while (const auto match = tokens.find(text)) {
    encode_plain(text.substr(0, match->start));
    ids.push_back(match->id);
    text.remove_prefix(match->start + match->length);
  }
  encode_plain(text);
}

}  // namespace

BpeEncoder::BpeEncoder(const BpeModel& model, std::vector<std::int32_t>& ids, std::size_t memory)
    : model_(model),
      ids_(ids),
      known_(std::bit_ceil(std::clamp<std::size_t>(memory / 2, 1, 1 << 17))) {}

void BpeEncoder::feed(std::string_view text) {
  held_ += text;
  std::string_view rest = held_;
  while (rest.size() > max_stretch_bytes()) {
    std::size_t end = max_stretch_bytes();
    while (end > 0 && !is_safe(rest, end)) --end;
    if (end == 0) {
      end = start_of_character(rest, max_stretch_bytes());
      ++forced_cuts_;
    }
    encode(rest.substr(0, end));
    rest.remove_prefix(end);
  }
  held_.erase(0, held_.size() - rest.size());
}

void BpeEncoder::finish() {
  encode(held_);
  held_.clear();
}

bool BpeEncoder::can_cut_before_space() const {
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (model_.may_join(letter, ' ')) return false;
  }
  return true;
}

// In every pattern a piece ends with the last of some letters or numbers, and nothing looks back.
bool BpeEncoder::is_safe(std::string_view text, std::size_t at) const {
  if (text[at] == text[at - 1] || continues_character(text[at])) return false;
  const std::size_t last = start_of_character(text, at - 1);
  const std::int32_t before = first_character(text.substr(last)).code;
  const Character after = first_character(text.substr(at));
  const CharacterClass kind = class_of(before);
  if (kind > CharacterClass::number || kind == class_of(after.code) ||
      model_.may_join(text[at - 1], text[at])) {
    return false;
  }
  if (!model_.composes || (before < 0x80 && after.code < 0x80)) return true;
  const utf8proc_category_t category = utf8proc_category(after.code);
  if (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME) return false;
  const std::size_t first = last == 0 ? 0 : start_of_character(text, last - 1);
  const std::string_view around = text.substr(first, at + after.bytes - first);
  std::string storage;
  return composed(around, storage) == around;
}

void BpeEncoder::encode(std::string_view text) {
  cut_out(model_.raw_tokens, text, ids_, [&](std::string_view part) {
    encode_composed(model_.composes ? composed(part, composed_) : part);
  });
}

void BpeEncoder::encode_composed(std::string_view text) {
  cut_out(model_.normal_tokens, text, ids_, [&](std::string_view part) { encode_plain(part); });
}

// Pieces are found many at a time, so that their entries are on their way from memory meanwhile.
void BpeEncoder::encode_plain(std::string_view text) {
  // Room for an id a byte, and for copying all of an entry's ids whatever their number.
  const std::size_t before = ids_.size();
  ids_.resize(before + text.size() + 4);
  std::int32_t* out = ids_.data() + before;
  const Pieces pieces(model_.pattern, text);
  std::array<Piece, 32> found;
  for (std::size_t start = 0; start < text.size();) {
    std::size_t count = 0;
    for (; count < found.size() && start < text.size(); ++count) {
      const std::size_t length = pieces.end_of(start) - start;
      const Key key = key_of(text.substr(start), std::min(length, max_key_bytes));
      const std::uint64_t mixed = (key[1] ^ key[1] >> 32U) + key[0] * 0xbf58476d1ce4e5b9;
      const std::size_t set = (mixed ^ mixed >> 29U) * 0x9e3779b97f4a7c15 >> 44U;
      found[count] = {text.data() + start, length, key, &known_[set & (known_.size() - 1)]};
      __builtin_prefetch(found[count].set);
      start += length;
    }
    for (const Piece& piece : std::span(found).first(count)) out = encode_piece(piece, out);
  }
  ids_.resize(static_cast<std::size_t>(out - ids_.data()));
}

inline std::int32_t* BpeEncoder::encode_piece(const Piece& piece, std::int32_t* out) {
  auto& entries = piece.set->entries;
  const auto matches = [&](const Known& known) {
    return ((known.key[0] ^ piece.key[0]) | (known.key[1] ^ piece.key[1])) == 0;
  };
  const bool fits = piece.length <= max_key_bytes;
  if (const Known& known = entries[matches(entries[0]) ? 0 : 1]; fits && matches(known)) {
    if (known.count > std::ssize(known.ids)) {
      return std::copy_n(long_lists_.begin() + known.ids[0], known.count, out);
    }
    std::memcpy(out, known.ids.data(), sizeof known.ids);
    return out + known.count;
  }
  merge({piece.bytes, piece.length});
  if (fits) remember(piece);
  return std::ranges::copy(merged_, out).out;
}

void BpeEncoder::remember(const Piece& piece) {
  if (long_lists_.size() > 8 * known_.size()) {
    long_lists_.clear();
    std::ranges::fill(known_, Set());
  }
  auto& [newer, older] = piece.set->entries;
  older = newer;
  newer = {piece.key,
           {static_cast<std::int32_t>(long_lists_.size())},
           static_cast<std::int32_t>(merged_.size())};
  if (merged_.size() <= newer.ids.size()) {
    std::ranges::copy(merged_, newer.ids.begin());
  } else {
    long_lists_.insert(long_lists_.end(), merged_.begin(), merged_.end());
  }
}

void BpeEncoder::merge(std::string_view piece) {
  merged_.clear();
  if (model_.ignores_merges) {
    const auto whole = model_.id_of_bytes.find(std::string(piece));
    if (whole != model_.id_of_bytes.end()) return merged_.push_back(whole->second);
  }
  for (const char byte : piece)
    merged_.push_back(model_.id_of_byte[static_cast<unsigned char>(byte)]);
  model_.merges.apply(merged_);
}

}  // namespace weft::detail
