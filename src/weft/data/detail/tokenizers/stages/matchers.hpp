#pragma once

#include <functional>

#include "weft/data/detail/tokenizers/files/config.hpp"
#include "weft/data/detail/tokenizers/patterns/regex.hpp"
#include "weft/data/detail/tokenizers/patterns/unicode.hpp"

namespace weft::detail::tokenizers {

/// Appends the matches in a text, from left to right.
using Matcher = std::function<void(std::string_view text, std::vector<Range>& matches)>;

Matcher matcher_of(std::string literal);

/// From the member `pattern`, which has a String or a Regex.
Matcher read_matcher(const Config& config);

/// Of each character for which `test(code)` holds; or of each run of them.
Matcher matcher_of_characters(bool (*test)(std::int32_t), bool takes_runs);

void append_replaced(std::string& out, std::string_view text, const Matcher& matcher,
                     std::string_view content);

/// The same for each space, and several times as fast, since there are so many. The mark has up to
/// 4 bytes.
void append_with_marks(std::string& out, std::string_view text, std::string_view mark);

/// Throws if a stage has made a text too long to hold.
void check_growth(std::size_t bytes);

inline bool is_space(std::int32_t code) {
  return class_of(code) == CharacterClass::space;
}

/// The number of bytes of the spaces at either end.
std::size_t leading_spaces(std::string_view text);
std::size_t trailing_spaces(std::string_view text);

/// What Metaspace's pre-tokenizer and decoder are told.
struct Metaspace {
  explicit Metaspace(const Config& config);

  std::string mark;
  std::string prepends;  ///< "always", "first" or "never".
};

}  // namespace weft::detail::tokenizers
