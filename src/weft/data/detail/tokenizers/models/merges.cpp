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

inline Merges::Slot Merges::find(std::int32_t left, std::int32_t right) const {
  const std::uint64_t pair = pair_of(left, right);
  Slot slot = slots_[slot_of(pair, seeds_[bucket_of(pair)])];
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

void Merges::apply(std::vector<std::int32_t>& ids) const {
  if (ids.size() < 2) return;
  if (ids.size() <= 16) return apply_to_few<16>(ids);
  if (ids.size() <= 128) return apply_to_few<128>(ids);
  apply_to_many(ids);
}

template <std::size_t Most>
void Merges::apply_to_few(std::vector<std::int32_t>& ids) const {
  // For each pair of neighbours: the rank and then the position, so the least comes next. Past the
  // last token stands one that merges with none.
  constexpr std::uint32_t no_offer = no_rank << 7U;
  std::array<std::uint32_t, Most + 1> offers;
  std::array<std::int32_t, Most + 1> results;
  std::array<std::int32_t, Most + 1> tokens;
  std::array<std::uint8_t, Most + 1> next;
  std::array<std::uint8_t, Most + 1> previous;
  const std::size_t count = std::min(ids.size(), Most);
  const auto offer = [&](std::size_t at) {
    const Slot merge = find(tokens[at], tokens[next[at]]);
    offers[at] = merge.rank << 7U | static_cast<std::uint32_t>(at);
    results[at] = merge.result;
  };
  offers.fill(no_offer);
  std::ranges::copy(ids, tokens.begin());
  tokens[count] = INT32_MAX;
  std::iota(next.begin(), next.end(), std::uint8_t{1});
  std::iota(previous.begin() + 1, previous.end(), std::uint8_t{0});
  previous[0] = 0;
  for (std::size_t at = 0; at < count; ++at) offer(at);
  while (true) {
    std::uint32_t best = no_offer;
    for (std::size_t at = 0; at < (Most == 16 ? Most : count); ++at)
      best = std::min(best, offers[at]);
    if (best == no_offer) break;
    const std::size_t at = best & 0x7fU;
    tokens[at] = results[at];
    offers[next[at]] = no_offer;
    next[at] = next[next[at]];
    previous[next[at]] = static_cast<std::uint8_t>(at);
    offer(at);
    offer(previous[at]);
  }
  std::size_t kept = 0;
  for (std::size_t at = 0; at < count; at = next[at]) ids[kept++] = tokens[at];
  ids.resize(kept);
}

// With a heap, in which an offer goes stale when either of its tokens changes.
void Merges::apply_to_many(std::vector<std::int32_t>& ids) const {
  const auto count = static_cast<std::uint32_t>(ids.size());
  std::vector<std::uint32_t> next(count);
  std::vector<std::uint32_t> previous(count + 1);
  using Offer = std::pair<std::uint32_t, std::uint32_t>;  // a rank and a position
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  const auto merge_at = [&](std::uint32_t at) {
    return ids[at] >= 0 && next[at] < count ? find(ids[at], ids[next[at]]) : Slot();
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
