#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

/// Ids are stored as 32-bit integers, and one is the separator.
inline constexpr std::int64_t max_distinct_words = (std::int64_t{1} << 31U) - 2;

/// Numbers words in the order that they first appear.
class WordNumbers {
 public:
  std::int32_t number_of(std::string_view word);

  /// Negative for a word that has not appeared.
  [[nodiscard]] std::int32_t find(std::string_view word) const;

  /// Fetches the memory that `find` starts from.
  void prefetch(std::string_view word) const;

  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }

 private:
  // Open addressing: with std::unordered_map, following its nodes is over half of all packing time.
  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t number = -1;  // negative while free
  };

  /// The slot that holds the word, or else the free one where it belongs.
  [[nodiscard]] std::size_t slot_for(std::string_view word, std::uint32_t hash) const;
  void grow();

  std::vector<std::string> words_;
  std::vector<Slot> slots_ = std::vector<Slot>(64);  // a power of two, at most half full
};

}  // namespace weft::detail
