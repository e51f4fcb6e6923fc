#include "weft/data/detail/tokenizers/models/merges.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <queue>
#include <utility>

#include "weft/core/detail/fail.hpp"

namespace weft::detail::tokenizers {
namespace {

std::uint64_t pair_of(std::int32_t left, std::int32_t right) {
  return std::uint64_t{static_cast<std::uint32_t>(left)} << 32U | static_cast<std::uint32_t>(right);
}

/// The high bits of a hash, as a number below `count`.
std::size_t scaled(std::uint64_t hash, std::size_t count) {
  return (hash >> 32U) * count >> 32U;
}

}  // namespace

inline std::size_t Merges::bucket_of(std::uint64_t pair) const {
  return scaled(pair * 0x9e3779b97f4a7c15, seeds_.size());
}

inline std::size_t Merges::slot_of(std::uint64_t pair, std::uint32_t seed) const {
  const std::uint64_t mixed = pair * 0xbf58476d1ce4e5b9;
  return scaled(
      (mixed ^ mixed >> 29U) * (0x94d049bb133111eb + (std::uint64_t{seed} * 0x9e3779b9 << 1U)),
      slots_.size());
}

inline const Merges::Slot& Merges::slot_for(std::uint64_t pair) const {
  return slots_[slot_of(pair, seeds_[bucket_of(pair)])];
}

inline Merges::Slot Merges::find(std::uint64_t pair) const {
  Slot slot = slot_for(pair);
  slot.rank |= no_rank * static_cast<std::uint32_t>(slot.pair != pair);
  return slot;
}

Merges::Merges(std::span<const Merge> merges)
    : seeds_(merges.size() / 3 + 1), slots_(merges.size() * 5 / 4 + 64) {
  std::vector<std::vector<Slot>> buckets(seeds_.size());
  for (std::uint32_t rank = 0; const Merge& merge : merges) {
    const std::uint64_t pair = pair_of(merge.left, merge.right);
    std::vector<Slot>& bucket = buckets[bucket_of(pair)];
    std::erase_if(bucket, [&](const Slot& slot) { return slot.pair == pair; });
    bucket.push_back({pair, rank++, merge.result});
  }
  // The largest first, while there is most room.
  std::ranges::sort(buckets, std::greater(), [](const auto& bucket) { return bucket.size(); });
  std::vector<bool> is_taken(slots_.size());
  for (const std::vector<Slot>& bucket : buckets) {
    if (!bucket.empty()) place(bucket, is_taken);
  }
}

void Merges::place(std::span<const Slot> bucket, std::vector<bool>& is_taken) {
  for (std::uint32_t& seed = seeds_[bucket_of(bucket[0].pair)]; seed < 1 << 20; ++seed) {
    std::size_t placed = 0;
    for (; placed < bucket.size() && !is_taken[slot_of(bucket[placed].pair, seed)]; ++placed)
      is_taken[slot_of(bucket[placed].pair, seed)] = true;
    for (const Slot& slot : bucket.first(placed)) {
      if (placed == bucket.size()) slots_[slot_of(slot.pair, seed)] = slot;
      is_taken[slot_of(slot.pair, seed)] = placed == bucket.size();
    }
    if (placed == bucket.size()) return;
  }
  bad_input("the tokenizer has {} merges that hash alike; check where it came from", bucket.size());
}

// Each merge needs two lookups, and the next must wait for those. So several lists take their
// merges in turn, and wait for memory together.
class Merges::ShortLists {
 public:
  static constexpr std::size_t most_lists = 24;
  static constexpr std::size_t most_ids = 128;

  explicit ShortLists(const Merges& merges) : merges_(merges) {}

  [[nodiscard]] bool is_full() const { return count_ == most_lists; }

  void add(std::vector<std::int32_t>& ids) {
    List& list = lists_[count_];
    active_[count_++] = &list;
    list.ids = &ids;
    list.count = ids.size();
    ids.push_back(INT32_MAX);  // which merges with none
    list.offers.fill(no_offer);
    std::iota(list.next.begin(), list.next.end(), std::uint8_t{1});
    std::iota(list.previous.begin() + 1, list.previous.end(), std::uint8_t{0});
    list.previous[0] = 0;
    for (std::size_t at = 0; at + 1 < list.count; ++at) ask(list, at);
  }

  void finish() {
    for (std::size_t active = count_; active > 0;) {
      answer();
      std::size_t kept = 0;
      for (List* const list : std::span(active_).first(active)) {
        if (merge_best(*list)) active_[kept++] = list;
      }
      active = kept;
    }
    for (const List& list : std::span(lists_).first(std::exchange(count_, 0))) {
      std::vector<std::int32_t>& ids = *list.ids;
      std::size_t kept = 0;
      for (std::size_t at = 0; at < list.count; at = list.next[at]) ids[kept++] = ids[at];
      ids.resize(kept);
    }
  }

 private:
  static constexpr std::uint32_t no_offer = no_rank << 7U;

  struct List {
    /// For each pair of neighbours: the rank and then the position, so the least comes next.
    std::array<std::uint32_t, most_ids> offers;
    std::array<std::int32_t, most_ids> results;
    std::array<std::uint8_t, most_ids> next;
    std::array<std::uint8_t, most_ids + 1> previous;
    std::vector<std::int32_t>* ids;
    std::size_t count;
  };

  struct Question {
    List* list;
    std::size_t at;
    std::uint64_t pair;
  };

  void ask(List& list, std::size_t at) {
    const std::uint64_t pair = pair_of((*list.ids)[at], (*list.ids)[list.next[at]]);
    __builtin_prefetch(&merges_.seeds_[merges_.bucket_of(pair)]);
    questions_[asked_++] = {&list, at, pair};
  }

  void answer() {
    const std::span questions = std::span(questions_).first(std::exchange(asked_, 0));
    for (const Question& question : questions) __builtin_prefetch(&merges_.slot_for(question.pair));
    for (const auto& [list, at, pair] : questions) {
      const Slot merge = merges_.find(pair);
      list->offers[at] = merge.rank << 7U | static_cast<std::uint32_t>(at);
      list->results[at] = merge.result;
    }
  }

  bool merge_best(List& list) {
    std::uint32_t best = no_offer;
    for (std::size_t first = 0; first < list.count; first += 16) {
      for (std::size_t at = first; at < first + 16; ++at) best = std::min(best, list.offers[at]);
    }
    if (best == no_offer) return false;
    const std::size_t at = best & 0x7fU;
    (*list.ids)[at] = list.results[at];
    list.offers[list.next[at]] = no_offer;
    list.next[at] = list.next[list.next[at]];
    list.previous[list.next[at]] = static_cast<std::uint8_t>(at);
    ask(list, at);
    ask(list, list.previous[at]);
    return true;
  }

  const Merges& merges_;
  std::array<List, most_lists> lists_;
  std::array<List*, most_lists> active_;
  std::array<Question, most_lists * most_ids> questions_;
  std::size_t count_ = 0;
  std::size_t asked_ = 0;
};

void Merges::apply(std::span<std::vector<std::int32_t>> lists) const {
  ShortLists short_lists(*this);
  for (std::vector<std::int32_t>& ids : lists) {
    if (ids.size() > ShortLists::most_ids) {
      apply_to_long(ids);
    } else if (ids.size() > 1) {
      short_lists.add(ids);
      if (short_lists.is_full()) short_lists.finish();
    }
  }
  short_lists.finish();
}

// With a heap, in which an offer goes stale when either of its tokens changes.
void Merges::apply_to_long(std::vector<std::int32_t>& ids) const {
  const auto count = static_cast<std::uint32_t>(ids.size());
  std::vector<std::uint32_t> next(count);
  std::vector<std::uint32_t> previous(count + 1);
  using Offer = std::pair<std::uint32_t, std::uint32_t>;  // a rank and a position
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  const auto merge_at = [&](std::uint32_t at) {
    return ids[at] >= 0 && next[at] < count ? find(pair_of(ids[at], ids[next[at]])) : Slot();
  };
  const auto offer = [&](std::uint32_t at) {
    if (const Slot merge = merge_at(at); merge.rank != no_rank) offers.emplace(merge.rank, at);
  };
  for (std::uint32_t at = 0; at < count; ++at) {
    next[at] = at + 1;
    previous[at + 1] = at;
    offer(at);
  }
  while (!offers.empty()) {
    const auto [rank, at] = offers.top();
    offers.pop();
    const Slot merge = merge_at(at);
    if (merge.rank != rank) continue;
    ids[at] = merge.result;
    ids[next[at]] = -1;
    next[at] = next[next[at]];
    previous[next[at]] = at;
    offer(at);
    if (at > 0) offer(previous[at]);
  }
  std::erase(ids, -1);
}

}  // namespace weft::detail::tokenizers
