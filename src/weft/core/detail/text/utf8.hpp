#pragma once

#include <utf8proc.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace weft::detail {

struct Character {
  std::int32_t code;  ///< Negative for a byte that starts no valid character.
  std::size_t bytes;
};

/// The first character of non-empty `text`.
inline Character first_character(std::string_view text) {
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

inline bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const Character character = first_character(text);
    if (character.code < 0) return false;
    text.remove_prefix(character.bytes);
  }
  return true;
}

}  // namespace weft::detail
