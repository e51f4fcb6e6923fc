#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Unicode as the `tokenizers` library knows it, whichever version utf8proc has: its regular
// expressions have Unicode 16, and its NFC has Unicode 9.
namespace weft::detail {

/// `\p{L}`, `\p{N}`, `\s`, and the rest.
enum class CharacterClass : std::uint8_t { letter, number, space, other };

CharacterClass class_of(std::int32_t code);

/// NFC of valid UTF-8: `text` itself if that changes nothing, or else held in `storage`.
std::string_view composed(std::string_view text, std::string& storage);

}  // namespace weft::detail
