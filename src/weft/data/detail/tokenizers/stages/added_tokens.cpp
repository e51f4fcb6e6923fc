#include "weft/data/detail/tokenizers/stages/added_tokens.hpp"

#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/tokenizers/stages/matchers.hpp"

namespace weft::detail::tokenizers {
namespace {

std::size_t pair_of(char first, char second) {
  return std::size_t{static_cast<unsigned char>(first)} * 256 + static_cast<unsigned char>(second);
}

bool has_word_at(std::string_view text, std::size_t at) {
  return at < text.size() &&
         is_word_character(first_character(text.substr(start_of_character(text, at))).code);
}

}  // namespace

void AddedTokens::add(std::string_view content, const Token& token) {
  if (content.empty()) return;
  trie_.add(content, static_cast<std::int32_t>(tokens_.size()));
  tokens_.push_back(token);
  if (first_bytes_.find(content[0]) == std::string::npos) first_bytes_ += content[0];
  for (int second = 0; second < 256; ++second)
    openings_.set(pair_of(content[0], content.size() > 1 ? content[1] : static_cast<char>(second)));
}

std::optional<AddedTokens::Match> AddedTokens::find(std::string_view text,
                                                    std::size_t& start) const {
  if (trie_.empty()) return std::nullopt;
  for (std::size_t at = start; at < text.size(); ++at) {
    if (first_bytes_.size() == 1) at = text.find(first_bytes_[0], at);
    if (at == std::string_view::npos) break;
    // By pairs, since some tokens start with a space, as most words do.
    if (!openings_[pair_of(text[at], at + 1 < text.size() ? text[at + 1] : '\0')]) continue;
    const Trie::Prefix found = trie_.longest_prefix(text.substr(at));
    if (found.length == 0) continue;
    const Token& token = tokens_[static_cast<std::size_t>(found.value)];
    start = at + found.length;
    if (token.is_single_word &&
        ((at > 0 && has_word_at(text, at - 1)) || has_word_at(text, start))) {
      at = start - 1;
      continue;
    }
    return Match{{at - (token.strips_left ? trailing_spaces(text.substr(0, at)) : 0),
                  start + (token.strips_right ? leading_spaces(text.substr(start)) : 0)},
                 token.id};
  }
  return std::nullopt;
}

}  // namespace weft::detail::tokenizers
