#include "weft/data/detail/text/word_numbers.hpp"

#include <functional>
#include <utility>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

std::uint32_t short_hash(std::string_view word) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(word));
}

}  // namespace

std::int32_t WordNumbers::number_of(std::string_view word) {
  const std::uint32_t hash = short_hash(word);
  Slot& slot = slots_[slot_for(word, hash)];
  if (slot.number >= 0) return slot.number;
  if (std::ssize(words_) == max_distinct_words) {
    bad_input("the text has more than {} distinct tokens, which is the limit; filter it first",
              max_distinct_words);
  }
  const auto number = static_cast<std::int32_t>(words_.size());
  slot = {hash, number};
  words_.emplace_back(word);
  if (2 * words_.size() > slots_.size()) grow();
  return number;
}

std::int32_t WordNumbers::find(std::string_view word) const {
  return slots_[slot_for(word, short_hash(word))].number;
}

void WordNumbers::prefetch(std::string_view word) const {
  __builtin_prefetch(&slots_[short_hash(word) & (slots_.size() - 1)]);
}

std::size_t WordNumbers::slot_for(std::string_view word, std::uint32_t hash) const {
  for (std::size_t at = hash;; ++at) {
    at &= slots_.size() - 1;
    const Slot& slot = slots_[at];
    if (slot.number < 0) return at;
    if (slot.hash == hash && words_[static_cast<std::size_t>(slot.number)] == word) return at;
  }
}

void WordNumbers::grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
  for (const Slot& slot : old) {
    if (slot.number < 0) continue;
    std::size_t at = slot.hash;
    while (slots_[at &= slots_.size() - 1].number >= 0) ++at;
    slots_[at] = slot;
  }
}

}  // namespace weft::detail
