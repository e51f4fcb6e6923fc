#pragma once

#include <utf8proc.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace weft::detail {

struct Character {
  std::int32_t code;  ///< Negative for a byte that starts no valid character.
  std::size_t bytes;
};

/// The first character of non-empty `text`.
inline Character first_character(std::string_view text) {
  if (const auto byte = static_cast<unsigned char>(text[0]); byte < 0x80) return {byte, 1};
  std::int32_t code = -1;
  const auto bytes = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                      std::ssize(text), &code);
  return bytes > 0 ? Character{code, static_cast<std::size_t>(bytes)} : Character{-1, 1};
}

inline void append_utf8(std::string& text, std::int32_t code) {
  std::array<char, 4> bytes{};
  const auto count = utf8proc_encode_char(code, reinterpret_cast<utf8proc_uint8_t*>(bytes.data()));
  text.append(bytes.data(), static_cast<std::size_t>(count));
}

inline bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80;
}

/// Of the run of ASCII that starts at `at`.
inline std::size_t end_of_ascii(std::string_view text, std::size_t at) {
  for (; at + 32 <= text.size(); at += 32) {
    std::array<std::uint64_t, 4> words;
    std::memcpy(words.data(), text.data() + at, sizeof words);
    if (((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080) != 0) break;
  }
  while (at < text.size() && static_cast<unsigned char>(text[at]) < 0x80) ++at;
  return at;
}

inline std::size_t start_of_character(std::string_view text, std::size_t at) {
  while (at > 0 && continues_character(text[at])) --at;
  return at;
}

inline bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const Character character = first_character(text);
    if (character.code < 0) return false;
    text.remove_prefix(character.bytes);
  }
  return true;
}

}  // namespace weft::detail
