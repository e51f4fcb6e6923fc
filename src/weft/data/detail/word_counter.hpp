#pragma once

#include <cstdint>
#include <string_view>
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

  [[nodiscard]] const std::vector<Word>& words() const { return words_; }

  /// Gives ids to the words that were seen at least `min_count` times.
  [[nodiscard]] Ranking rank(std::int64_t min_count) const;

 private:
  // Open addressing: with std::unordered_map, following its nodes is over half of all packing time.
  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t number = -1;  // negative while free
  };

  /// The slot that holds the word, or else the free one where it belongs.
  Slot& slot_for(std::string_view word, std::uint32_t hash);
  void grow();

  std::vector<Word> words_;
  std::vector<Slot> slots_ = std::vector<Slot>(64);  // a power of two, at most half full
};

}  // namespace weft::detail
