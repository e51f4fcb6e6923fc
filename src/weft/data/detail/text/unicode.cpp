#include "weft/data/detail/text/unicode.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/utf8.hpp"

namespace weft::detail {
namespace {

struct Span {
  std::int32_t first;
  std::int32_t last;
};

constexpr Span spaces[] = {{0x9, 0xd},       {0x20, 0x20},     {0x85, 0x85},     {0xa0, 0xa0},
                           {0x1680, 0x1680}, {0x2000, 0x200a}, {0x2028, 0x2029}, {0x202f, 0x202f},
                           {0x205f, 0x205f}, {0x3000, 0x3000}};

// Added after Unicode 15.0, which utf8proc 2.8 has.
constexpr Span new_letters[] = {
    {0x1c89, 0x1c8a},   {0xa7cb, 0xa7cd},   {0xa7da, 0xa7dc},   {0x105c0, 0x105f3},
    {0x10d4a, 0x10d65}, {0x10d6f, 0x10d85}, {0x10ec2, 0x10ec4}, {0x11380, 0x11389},
    {0x1138b, 0x1138b}, {0x1138e, 0x1138e}, {0x11390, 0x113b5}, {0x113b7, 0x113b7},
    {0x113d1, 0x113d1}, {0x113d3, 0x113d3}, {0x11bc0, 0x11be0}, {0x13460, 0x143fa},
    {0x16100, 0x1611d}, {0x16d40, 0x16d6c}, {0x18cff, 0x18cff}, {0x1e5d0, 0x1e5ed},
    {0x1e5f0, 0x1e5f0}, {0x2ebf0, 0x2ee5d}};
constexpr Span new_numbers[] = {{0x10d40, 0x10d49}, {0x116d0, 0x116e3}, {0x11bf0, 0x11bf9},
                                {0x16130, 0x16139}, {0x16d70, 0x16d79}, {0x1ccf0, 0x1ccf9},
                                {0x1e5f1, 0x1e5fa}};

// Added from Unicode 10 to 18, and moved, joined or taken apart by NFC since. Unicode 9 leaves
// them.
constexpr Span unknown_to_nfc[] = {
    {0x5c8, 0x5c9},     {0x7fd, 0x7fd},     {0x897, 0x89f},     {0x8ca, 0x8d3},
    {0x9fe, 0x9fe},     {0xc3c, 0xc3c},     {0xd3b, 0xd3c},     {0xeba, 0xeba},
    {0x1715, 0x1715},   {0x1abf, 0x1af0},   {0x1df6, 0x1dfa},   {0xa82c, 0xa82c},
    {0x105c0, 0x105f3}, {0x10d24, 0x10d27}, {0x10d69, 0x10d6d}, {0x10eab, 0x10eff},
    {0x10f46, 0x10f85}, {0x11070, 0x11070}, {0x1133b, 0x1133b}, {0x11380, 0x113d0},
    {0x1145e, 0x1145e}, {0x11839, 0x1183a}, {0x11930, 0x11a99}, {0x11d42, 0x11d97},
    {0x11f41, 0x11f42}, {0x1611e, 0x1612f}, {0x16d67, 0x16d6a}, {0x16ff0, 0x16ff1},
    {0x1d127, 0x1d128}, {0x1d250, 0x1d281}, {0x1e08f, 0x1e6f5}};

bool is_among(std::span<const Span> spans, std::int32_t code) {
  const auto span = std::ranges::lower_bound(spans, code, {}, &Span::last);
  return span != spans.end() && span->first <= code;
}

/// Whether NFC neither changes the character nor joins it to the one before.
bool is_settled(std::int32_t code) {
  if (code < 0x300) return true;
  const utf8proc_property_t* const property = utf8proc_get_property(code);
  const bool is_mark =
      property->category == UTF8PROC_CATEGORY_MN || property->category == UTF8PROC_CATEGORY_MC;
  const bool is_jamo = code >= 0x1160 && code < 0x1200;
  const bool has_parts = property->decomp_seqindex != UINT16_MAX && property->decomp_type == 0;
  return !is_mark && !is_jamo && !has_parts;
}

void append_composed(std::string& out, std::string_view text) {
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
  constexpr auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
  std::vector<utf8proc_int32_t> codes;
  codes.reserve(text.size());
  while (!text.empty()) {
    const Character character = first_character(text);
    text.remove_prefix(character.bytes);
    std::array<utf8proc_int32_t, 8> parts{};
    const auto count = utf8proc_decompose_char(character.code, parts.data(), 8, options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  }
  // utf8proc would order the marks itself, but in quadratic time.
  const auto rank = [](std::int32_t code) { return utf8proc_get_property(code)->combining_class; };
  for (auto first = codes.begin(); first != codes.end();) {
    const auto last =
        std::find_if(first + 1, codes.end(), [&](auto code) { return rank(code) == 0; });
    if (last - first > 1) std::ranges::stable_sort(first, last, {}, rank);
    first = last;
  }
  codes.resize(
      static_cast<std::size_t>(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options)));
  for (const std::int32_t code : codes) append_utf8(out, code);
}

// Nothing composes with this vowel, which lies where the arithmetic of Hangul counts from.
constexpr std::int32_t jungseong_o_yae = 0x11a7;

bool is_inert(std::int32_t code) {
  return code == jungseong_o_yae || is_among(unknown_to_nfc, code);
}

}  // namespace

CharacterClass class_of(std::int32_t code) {
  switch (utf8proc_category(code)) {
    case UTF8PROC_CATEGORY_LU:
    case UTF8PROC_CATEGORY_LL:
    case UTF8PROC_CATEGORY_LT:
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_LO:
      return CharacterClass::letter;
    case UTF8PROC_CATEGORY_ND:
    case UTF8PROC_CATEGORY_NL:
    case UTF8PROC_CATEGORY_NO:
      return CharacterClass::number;
    case UTF8PROC_CATEGORY_CN:
      if (is_among(new_letters, code)) return CharacterClass::letter;
      return is_among(new_numbers, code) ? CharacterClass::number : CharacterClass::other;
    default:
      return is_among(spaces, code) ? CharacterClass::space : CharacterClass::other;
  }
}

// Only the stretches around unsettled characters go through utf8proc.
std::string_view composed(std::string_view text, std::string& storage) {
  storage.clear();
  std::size_t copied = 0;
  std::size_t stretch = 0;  // where the last settled character starts
  for (std::size_t at = 0; at < text.size();) {
    if (static_cast<unsigned char>(text[at]) < 0x80) {
      stretch = at++;
      continue;
    }
    Character character = first_character(text.substr(at));
    if (is_settled(character.code) || is_inert(character.code)) {
      stretch = is_inert(character.code) ? at + character.bytes : at;
      at += character.bytes;
      continue;
    }
    for (at += character.bytes; at < text.size(); at += character.bytes) {
      character = first_character(text.substr(at));
      if (is_settled(character.code) || is_inert(character.code)) break;
    }
    storage += text.substr(copied, stretch - copied);
    append_composed(storage, text.substr(stretch, at - stretch));
    copied = at;
  }
  if (copied == 0) return text;
  storage += text.substr(copied);
  return storage;
}

}  // namespace weft::detail
