#include "weft/data/detail/tokenizers/models/merges.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <queue>
#include <utility>

namespace weft::detail::tokenizers {
namespace {

constexpr std::size_t few = 48;

}  // namespace

Merges::Merges(std::span<const Merge> merges) : slots_(std::bit_ceil(2 * merges.size() + 1)) {
  for (const Merge& merge : merges) slots_[slot_of(merge.left, merge.right)] = merge;
}

inline std::size_t Merges::slot_of(std::int32_t left, std::int32_t right) const {
  const std::uint64_t pair =
      static_cast<std::uint64_t>(left) << 24U ^ static_cast<std::uint64_t>(right);
  for (std::size_t at = pair * 0x9e3779b97f4a7c15 >> 36U;; ++at) {
    at &= slots_.size() - 1;
    const Merge& slot = slots_[at];
    if ((slot.left == left && slot.right == right) || slot.left < 0) return at;
  }
}

void Merges::apply(std::vector<std::int32_t>& ids) const {
  if (ids.size() > few) return apply_to_many(ids);
  if (ids.size() > 1) apply_to_few(ids);
}

void Merges::apply_to_few(std::vector<std::int32_t>& ids) const {
  // For each pair of neighbours: the rank, the position and the result, so the least comes next.
  std::array<std::uint64_t, few> offers;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::array<std::size_t, few> next;
  std::array<std::size_t, few + 1> previous;
  const std::size_t count = ids.size();
  const auto offer = [&](std::size_t at) {
    const Merge merge = next[at] < count ? find(ids[at], ids[next[at]]) : Merge();
    offers[at] = merge.result < 0 ? UINT64_MAX
                                  : static_cast<std::uint64_t>(merge.rank) << 32U | at << 24U |
                                        static_cast<std::uint64_t>(merge.result);
  };
  for (std::size_t at = 0; at < count; ++at) {
    next[at] = at + 1;
    previous[at + 1] = at;
    offer(at);
  }
  while (true) {
    std::uint64_t best = UINT64_MAX;
    for (std::size_t at = 0; at < count; ++at) best = std::min(best, offers[at]);
    if (best == UINT64_MAX) break;
    const std::size_t at = best >> 24U & 0xffU;
    ids[at] = static_cast<std::int32_t>(best & 0xffffffU);
    offers[next[at]] = UINT64_MAX;
    next[at] = next[next[at]];
    previous[next[at]] = at;
    offer(at);
    if (at > 0) offer(previous[at]);
  }
  std::size_t kept = 0;
  for (std::size_t at = 0; at < count; at = next[at]) ids[kept++] = ids[at];
  ids.resize(kept);
}

// With a heap, in which an offer goes stale when either of its tokens changes.
void Merges::apply_to_many(std::vector<std::int32_t>& ids) const {
  const auto count = static_cast<std::uint32_t>(ids.size());
  std::vector<std::uint32_t> next(count);
  std::vector<std::uint32_t> previous(count + 1);
  using Offer = std::pair<std::int32_t, std::uint32_t>;  // a rank and a position
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  const auto merge_at = [&](std::uint32_t at) {
    return ids[at] >= 0 && next[at] < count ? find(ids[at], ids[next[at]]) : Merge();
  };
  const auto offer = [&](std::uint32_t at) {
    if (const Merge merge = merge_at(at); merge.result >= 0) offers.emplace(merge.rank, at);
  };
  for (std::uint32_t at = 0; at < count; ++at) {
    next[at] = at + 1;
    previous[at + 1] = at;
    offer(at);
  }
  while (!offers.empty()) {
    const auto [rank, at] = offers.top();
    offers.pop();
    const Merge merge = merge_at(at);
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
