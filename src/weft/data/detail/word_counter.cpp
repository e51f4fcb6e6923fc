#include "weft/data/detail/word_counter.hpp"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/formats/pack_manifest.hpp"

namespace weft::detail {

std::int32_t WordCounter::count(std::string_view word) {
  const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>()(word));
  Slot& slot = slot_for(word, hash);
  if (slot.number < 0) {
    if (std::ssize(words_) == max_distinct_tokens) {
      bad_input("the text has more than {} distinct tokens, which is the limit; filter it first",
                max_distinct_tokens);
    }
    slot = {hash, static_cast<std::int32_t>(words_.size())};
    words_.push_back({std::string(word)});
  }
  const std::int32_t number = slot.number;
  ++words_[static_cast<std::size_t>(number)].count;
  if (2 * words_.size() > slots_.size()) grow();
  return number;
}

WordCounter::Slot& WordCounter::slot_for(std::string_view word, std::uint32_t hash) {
  for (std::size_t at = hash;; ++at) {
    Slot& slot = slots_[at & (slots_.size() - 1)];
    if (slot.number < 0) return slot;
    if (slot.hash == hash && words_[static_cast<std::size_t>(slot.number)].text == word)
      return slot;
  }
}

void WordCounter::grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
  // No word is empty, so looking for the empty one finds a free slot.
  for (const Slot& slot : old) {
    if (slot.number >= 0) slot_for({}, slot.hash) = slot;
  }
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
