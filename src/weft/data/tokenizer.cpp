#include "weft/data/tokenizer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/splitter.hpp"

namespace weft {
namespace {

// In the order of the enumerations.
constexpr std::array<std::string_view, 2> tokenizer_names{"words", "whitespace"};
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
  detail::bad_input("'{}' is not {}; use one of: {}", name, what, fmt::join(names, ", "));
}

}  // namespace

std::string_view name_of(Tokenizer tokenizer) {
  return tokenizer_names.at(static_cast<std::size_t>(tokenizer));
}

std::string_view name_of(Documents documents) {
  return documents_names.at(static_cast<std::size_t>(documents));
}

Tokenizer tokenizer_named(std::string_view name) {
  return choice_named<Tokenizer>(name, tokenizer_names, "a tokenizer");
}

Documents documents_named(std::string_view name) {
  return choice_named<Documents>(name, documents_names, "a kind of document");
}

std::vector<std::string> tokenize(std::string_view text, Tokenizer tokenizer) {
  std::vector<std::string> tokens;
  detail::Splitter splitter(tokenizer, Documents::file, [&](std::string_view token) {
    if (!token.empty()) tokens.emplace_back(token);
  });
  splitter.feed(text);
  splitter.finish();
  return tokens;
}

}  // namespace weft
