#pragma once

#include <bitset>
#include <optional>
#include <string>

#include "weft/data/detail/tokenizers/models/trie.hpp"
#include "weft/data/detail/tokenizers/patterns/regex.hpp"

namespace weft::detail::tokenizers {

/// Tokens that are cut out of a text wherever they stand: the leftmost first, and of those the
/// longest.
class AddedTokens {
 public:
  struct Token {
    std::int32_t id = 0;
    bool is_single_word = false;  ///< It counts only where no word goes on at either end.
    bool strips_left = false;     ///< It takes the spaces on that side with it.
    bool strips_right = false;
  };

  void add(std::string_view content, const Token& token);

  /// Calls `take_text(text, is_at_start)` and `take_id(id)` for the parts in turn.
  template <class TakeText, class TakeId>
  void cut(std::string_view text, TakeText take_text, TakeId take_id) const {
    std::size_t taken = 0;
    for (std::size_t start = 0; const std::optional<Match> match = find(text, start);) {
      if (match->range.begin > taken)
        take_text(text.substr(taken, match->range.begin - taken), taken == 0);
      take_id(match->id);
      taken = match->range.end;
    }
    if (taken < text.size()) take_text(text.substr(taken), taken == 0);
  }

 private:
  struct Match {
    Range range;  // with the spaces that it takes
    std::int32_t id;
  };

  /// Moves `start` past the token itself.
  std::optional<Match> find(std::string_view text, std::size_t& start) const;

  Trie trie_;  // of places in `tokens_`
  std::vector<Token> tokens_;
  std::string first_bytes_;
  std::bitset<65536> openings_;  // the pairs of bytes that a match can start with
};

}  // namespace weft::detail::tokenizers
