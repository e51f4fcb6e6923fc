#include "weft/data/detail/word_counter.hpp"

#include <algorithm>
#include <tuple>

#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/formats/pack_manifest.hpp"

namespace weft::detail {

std::int32_t WordCounter::count(std::string_view word) {
  auto entry = numbers_.find(word);
  if (entry == numbers_.end()) {
    if (std::ssize(words_) == max_distinct_tokens) {
      bad_input("the text has more than {} distinct tokens, which is the limit; filter it first",
                max_distinct_tokens);
    }
    const auto number = static_cast<std::int32_t>(words_.size());
    entry = numbers_.emplace(words_.emplace_back(Word{std::string(word)}).text, number).first;
  }
  ++words_[static_cast<std::size_t>(entry->second)].count;
  return entry->second;
}

WordCounter::Ranking WordCounter::rank(std::int64_t min_count) const {
  std::vector<std::size_t> kept;
  for (std::size_t number = 0; number < words_.size(); ++number) {
    if (words_[number].count >= min_count) kept.push_back(number);
  }
  std::ranges::sort(kept, {}, [this](std::size_t number) {
    return std::tuple(-words_[number].count, std::string_view(words_[number].text));
  });

  Ranking ranking{{}, std::vector(words_.size(), dropped)};
  for (const std::size_t number : kept) {
    ranking.id_of_number[number] = static_cast<std::int32_t>(ranking.vocabulary.size());
    ranking.vocabulary.push_back(words_[number]);
  }
  return ranking;
}

}  // namespace weft::detail
