#include "weft/data/tokenizer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/data/detail/text/splitter.hpp"
#include "weft/data/detail/text/utf8_sanitizer.hpp"

namespace weft {
namespace {

// In the order of the enumerations.
constexpr std::array<std::string_view, 4> tokenizer_names{"words", "whitespace", "bytes", "bpe"};
constexpr std::array<std::string_view, 3> documents_names{"line", "paragraph", "file"};

template <class Choice, std::size_t Count>
Choice choice_named(std::string_view name, const std::array<std::string_view, Count>& names,
                    std::string_view what) {
  const auto same_letter = [](unsigned char given, char known) {
    return std::tolower(given) == known;
  };
  for (std::size_t index = 0; index < Count; ++index) {
    if (std::ranges::equal(name, names[index], same_letter)) return static_cast<Choice>(index);
  }
  detail::bad_input("'{}' is not {}; use one of: {}", name, what, detail::join_text(names, ", "));
}

}  // namespace

std::string_view name_of(TokenizerKind tokenizer) {
  return tokenizer_names.at(static_cast<std::size_t>(tokenizer));
}

std::string_view name_of(Documents documents) {
  return documents_names.at(static_cast<std::size_t>(documents));
}

TokenizerKind tokenizer_named(std::string_view name) {
  return choice_named<TokenizerKind>(name, tokenizer_names, "a tokenizer");
}

Documents documents_named(std::string_view name) {
  return choice_named<Documents>(name, documents_names, "a kind of document");
}

std::vector<std::string> tokenize(std::string_view text, TokenizerKind tokenizer) {
  if (tokenizer != TokenizerKind::words && tokenizer != TokenizerKind::whitespace) {
    detail::bad_input("the tokenizer {} gives ids, not words; use words or whitespace",
                      name_of(tokenizer));
  }
  std::vector<std::string> tokens;
  detail::Splitter splitter(tokenizer, [&](std::string_view token) { tokens.emplace_back(token); });
  detail::Utf8Sanitizer sanitizer;
  splitter.feed(sanitizer.sanitize(text));
  splitter.feed(sanitizer.finish());
  splitter.finish();
  return tokens;
}

}  // namespace weft
