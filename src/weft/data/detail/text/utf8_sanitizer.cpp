#include "weft/data/detail/text/utf8_sanitizer.hpp"

#include <algorithm>

#include "weft/core/detail/text/utf8.hpp"

namespace weft::detail {

std::string_view Utf8Sanitizer::sanitize(std::string_view part, bool is_last) {
  constexpr std::size_t longest_character = 4;
  if (!carried_.empty()) part = joined_.assign(carried_).append(part);
  sanitized_.clear();
  std::size_t copied = 0;
  std::size_t at = 0;
  while ((at = end_of_ascii(part, at)) < part.size()) {
    const Character character = first_character(part.substr(at));
    if (character.code < 0) {
      if (!is_last && part.size() - at < longest_character) break;
      const bool is_first = invalid_bytes_.count++ == 0;
      if (is_first)
        invalid_bytes_.first_line = 1 + line_ends_ + std::ranges::count(part.substr(0, at), '\n');
      if (!keeps_bytes_) {
        sanitized_.append(part.substr(copied, at - copied)).append("\ufffd");
        copied = at + 1;
      }
    }
    at += character.bytes;
  }
  carried_ = part.substr(at);
  part = part.substr(0, at);
  if (const std::size_t nul = part.find('\0'); nul != std::string_view::npos) {
    nuls_.note(1 + line_ends_ + std::ranges::count(part.substr(0, nul), '\n'),
               std::ranges::count(part, '\0'));
  }
  for (std::size_t end = 0; (end = part.find('\n', end)) != std::string_view::npos; ++end)
    ++line_ends_;
  return copied == 0 ? part : sanitized_.append(part.substr(copied));
}

}  // namespace weft::detail
