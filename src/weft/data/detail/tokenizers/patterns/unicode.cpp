#include "weft/data/detail/tokenizers/patterns/unicode.hpp"

#include <algorithm>
#include <vector>

#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/tokenizers/patterns/unicode_versions.hpp"

namespace weft::detail::tokenizers {
namespace {

constexpr Span spaces[] = {{0x9, 0xd},       {0x20, 0x20},     {0x85, 0x85},     {0xa0, 0xa0},
                           {0x1680, 0x1680}, {0x2000, 0x200a}, {0x2028, 0x2029}, {0x202f, 0x202f},
                           {0x205f, 0x205f}, {0x3000, 0x3000}};

// Joiners, and letters in circles and squares.
constexpr Span other_word_characters[] = {
    {0x200c, 0x200d}, {0x24b6, 0x24e9}, {0x1f130, 0x1f149}, {0x1f150, 0x1f169}, {0x1f170, 0x1f189}};

template <class Entry, std::size_t Count>
const Entry* entry_for(const Entry (&table)[Count], std::int32_t code) {
  const Entry* const entry = std::ranges::lower_bound(table, code, {}, &Entry::last);
  return entry != std::end(table) && entry->first <= code ? entry : nullptr;
}

template <std::size_t Count>
bool is_among(const Span (&spans)[Count], std::int32_t code) {
  return entry_for(spans, code) != nullptr;
}

std::string_view category_in_15(std::int32_t code) {
  return {utf8proc_category_string(code), 2};
}

CharacterClass look_up_class(std::int32_t code) {
  const char group = category_of(code)[0];
  if (group == 'L') return CharacterClass::letter;
  if (group == 'N') return CharacterClass::number;
  return is_among(spaces, code) ? CharacterClass::space : CharacterClass::other;
}

/// Whether the form neither changes the character nor joins it to the one before.
bool is_settled(std::int32_t code, NormalForm form) {
  if (code < (form.composes && !form.is_compatible ? 0x300 : 0xa0)) return true;
  const utf8proc_property_t* const property = utf8proc_get_property(code);
  const bool is_mark =
      property->category == UTF8PROC_CATEGORY_MN || property->category == UTF8PROC_CATEGORY_MC;
  const bool is_hangul =
      form.composes ? code >= 0x1160 && code < 0x1200 : code >= 0xac00 && code < 0xd7a4;
  const bool has_parts =
      property->decomp_seqindex != UINT16_MAX && (form.is_compatible || property->decomp_type == 0);
  return !is_mark && !is_hangul && !has_parts;
}

void append_through_utf8proc(std::string& out, std::string_view text, NormalForm form) {
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
  const auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | (form.composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
      (form.is_compatible ? UTF8PROC_COMPAT : 0));
  std::vector<utf8proc_int32_t> codes;
  codes.reserve(text.size());
  while (!text.empty()) {
    const Character character = first_character(text);
    text.remove_prefix(character.bytes);
    std::array<utf8proc_int32_t, 18> parts{};  // as many as U+FDFA has
    const auto count =
        utf8proc_decompose_char(character.code, parts.data(), std::ssize(parts), options, nullptr);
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

bool is_inert(std::int32_t code, NormalForm form) {
  if (form.is_compatible && is_among(unknown_to_nfkc, code)) return true;
  return code == jungseong_o_yae ||
         (is_among(unknown_to_nfc, code) && utf8proc_get_property(code)->decomp_type == 0);
}

}  // namespace

std::string_view category_of(std::int32_t code) {
  const Span* const span = entry_for(categories_in_16, code);
  return span != nullptr ? span->category : category_in_15(code);
}

CharacterClass class_of(std::int32_t code) {
  static const auto first_plane = [] {
    std::array<CharacterClass, 0x10000> classes{};
    for (std::size_t at = 0; at < classes.size(); ++at)
      classes[at] = look_up_class(static_cast<std::int32_t>(at));
    return classes;
  }();
  const auto at = static_cast<std::size_t>(code);
  return at < first_plane.size() ? first_plane[at] : look_up_class(code);
}

bool is_word_character(std::int32_t code) {
  if (code < 0x80) return code == '_' || class_of(code) <= CharacterClass::number;
  const std::string_view category = category_of(code);
  return category[0] == 'L' || category[0] == 'M' || category == "Nd" || category == "Nl" ||
         category == "Pc" || is_among(other_word_characters, code);
}

bool is_numeric(std::int32_t code) {
  return class_of(code) == CharacterClass::number || is_among(numbers_in_17, code);
}

bool is_combining_mark(std::int32_t code) {
  return code == 0x1cf2 || code == 0x1cf3 ||
         (category_in_15(code)[0] == 'M' && !is_among(no_mark_in_9, code));
}

bool is_control(std::int32_t code) {
  const std::string_view category = category_in_15(code);
  return category[0] == 'C' && category != "Cn" && !is_among(no_control_in_8, code);
}

bool is_nonspacing_mark(std::int32_t code) {
  return code == 0x1734 ||
         (category_in_15(code) == "Mn" && !is_among(no_nonspacing_mark_in_8, code));
}

bool is_punctuation(std::int32_t code) {
  if (code < 0x80) return code > ' ' && code < 0x7f && class_of(code) == CharacterClass::other;
  return code == 0x166d || code == 0x111c9 ||
         (category_in_15(code)[0] == 'P' && !is_among(no_punctuation_in_8, code));
}

void append_lower_case(std::string& out, std::int32_t code) {
  constexpr std::int32_t dotted_capital_i = 0x130;
  const Capitals* const recent = entry_for(capitals_in_17, code);
  append_utf8(
      out, recent != nullptr ? recent->first_small + code - recent->first : utf8proc_tolower(code));
  if (code == dotted_capital_i) out += "\u0307";
}

// Only the stretches around unsettled characters go through utf8proc.
void append_normal_form(std::string& out, std::string_view text, NormalForm form) {
  std::size_t copied = 0;
  std::size_t stretch = 0;  // where the last settled character starts
  for (std::size_t at = 0; at < text.size();) {
    if (const std::size_t end = end_of_ascii(text, at); end > at) {
      stretch = end - 1;
      at = end;
      continue;
    }
    Character character = first_character(text.substr(at));
    if (const bool is_left = is_inert(character.code, form);
        is_left || is_settled(character.code, form)) {
      stretch = is_left ? at + character.bytes : at;
      at += character.bytes;
      continue;
    }
    for (at += character.bytes; at < text.size(); at += character.bytes) {
      character = first_character(text.substr(at));
      if (is_settled(character.code, form) || is_inert(character.code, form)) break;
    }
    out += text.substr(copied, stretch - copied);
    append_through_utf8proc(out, text.substr(stretch, at - stretch), form);
    copied = at;
  }
  out += text.substr(copied);
}

}  // namespace weft::detail::tokenizers
