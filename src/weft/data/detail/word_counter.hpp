#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "weft/data/tokens.hpp"

namespace weft::detail {

/// Counts words, and numbers them in the order that they first appear.
class WordCounter {
 public:
  static constexpr std::int32_t dropped = -1;

  struct Ranking {
    std::vector<Word> vocabulary;  ///< By falling count, then by bytes.
    std::vector<std::int32_t> id_of_number;
  };

  /// Returns the word's number.
  std::int32_t count(std::string_view word);

  [[nodiscard]] const std::deque<Word>& words() const { return words_; }

  /// Gives ids to the words that were seen at least `min_count` times.
  [[nodiscard]] Ranking rank(std::int64_t min_count) const;

 private:
  std::deque<Word> words_;  // never moves its elements, which the keys below point into
  std::unordered_map<std::string_view, std::int32_t> numbers_;
};

}  // namespace weft::detail
