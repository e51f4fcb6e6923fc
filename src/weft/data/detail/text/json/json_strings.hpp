#pragma once

#include <string_view>

#include "weft/data/detail/text/growing_list.hpp"

namespace weft::detail {

/// Appends what the inside of a JSON string means, for as long as that is simple. It stops at a
/// quote, a surrogate or a fault, and near the end of the text. Returns how many bytes it took.
std::size_t decode_json_string(std::string_view text, GrowingList<char>& decoded);

/// What the letter after a backslash stands for; 0 for any that is no escape, and for `u`.
constexpr char meaning_of_escape(char letter) {
  constexpr std::string_view letters = "n\"t\\/bfr";
  for (std::size_t at = 0; at < letters.size(); ++at) {
    if (letters[at] == letter) return "\n\"\t\\/\b\f\r"[at];
  }
  return 0;
}

}  // namespace weft::detail
