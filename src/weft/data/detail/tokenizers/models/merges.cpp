#include "weft/data/detail/tokenizers/models/merges.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "weft/core/detail/fail.hpp"

namespace weft::detail::tokenizers {

Merges::Merges(std::span<const Merge> merges)
    : seeds_(merges.size() / 3 + 1),
      slots_(merges.size() * 5 / 4 + 64),
      of_small_(small_ids * small_ids) {
  std::ranges::fill(slots_.all(), Slot());
  std::vector<std::vector<Slot>> buckets(seeds_.size());
  for (std::uint32_t rank = 0; const Merge& merge : merges) {
    const std::uint64_t pair = pair_of(merge.left, merge.right);
    std::vector<Slot>& bucket = buckets[bucket_of(pair)];
    std::erase_if(bucket, [&](const Slot& slot) { return slot.pair == pair; });
    bucket.push_back({pair, {rank++, merge.result}});
    const auto [left, right] = std::pair<std::size_t, std::size_t>(merge.left, merge.right);
    if (left < small_ids && right < small_ids)
      of_small_[left * small_ids + right] = bucket.back().outcome;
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

void Merges::apply(std::span<std::vector<std::int32_t>> lists) const {
  merge_short_lists(*this, lists);
  for (std::vector<std::int32_t>& ids : lists) {
    if (ids.size() > longest_short_list) apply_to_long(ids);
  }
}

// With a heap, in which an offer goes stale when either of its tokens changes.
void Merges::apply_to_long(std::vector<std::int32_t>& ids) const {
  const auto count = static_cast<std::uint32_t>(ids.size());
  std::vector<std::uint32_t> next(count);
  std::vector<std::uint32_t> previous(count + 1);
  using Offer = std::pair<std::uint32_t, std::uint32_t>;  // a rank and a position
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  const auto merge_at = [&](std::uint32_t at) {
    if (ids[at] < 0 || next[at] == count) return Outcome();
    const std::uint64_t pair = pair_of(ids[at], ids[next[at]]);
    return slot_for(pair).outcome_for(pair);
  };
  const auto offer = [&](std::uint32_t at) {
    if (const Outcome merge = merge_at(at); merge.rank != no_rank) offers.emplace(merge.rank, at);
  };
  for (std::uint32_t at = 0; at < count; ++at) {
    next[at] = at + 1;
    previous[at + 1] = at;
    offer(at);
  }
  while (!offers.empty()) {
    const auto [rank, at] = offers.top();
    offers.pop();
    const Outcome merge = merge_at(at);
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
