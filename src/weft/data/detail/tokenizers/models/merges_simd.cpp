#include <array>
#include <numeric>
#include <utility>

#include "weft/data/detail/tokenizers/models/merges.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/data/detail/tokenizers/models/merges_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::tokenizers::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each merge needs two lookups, and the next must wait for those. So several lists take their
// merges in turn, and wait for memory together.
class ShortLists {
 public:
  explicit ShortLists(const Merges& merges)
      : merges_(merges) {}  // NOLINT(cppcoreguidelines-pro-type-member-init)

  void add(std::vector<std::int32_t>& ids) {
    List& list = lists_[count_];
    active_[count_++] = &list;
    list.ids = &ids;
    list.count = ids.size();
    std::int32_t all_bits = 0;
    for (std::size_t at = 0; at < list.count; ++at) all_bits |= list.tokens[at] = ids[at];
    list.tokens[list.count] = INT32_MAX;  // which merges with none
    list.offers.fill(no_offer);
    std::iota(list.next.begin(), list.next.end(), std::uint8_t{1});
    std::iota(list.previous.begin(), list.previous.end(), std::uint8_t{255});
    list.previous[0] = 0;
    if (static_cast<std::size_t>(all_bits) < Merges::small_ids) {
      for (std::size_t at = 0; at + 1 < list.count; ++at)
        list.offer(at, merges_.of_small(list.tokens[at], list.tokens[at + 1]));
    } else {
      for (std::size_t at = 0; at + 1 < list.count; ++at) questions_[asked_++] = question(list, at);
    }
    if (count_ == most_lists) finish();
  }

  void finish() {
    for (std::size_t active = count_, asked = std::exchange(asked_, 0); active > 0;) {
      for (const auto& [list, at, pair, slot] : std::span(questions_).first(asked))
        list->offer(at, slot->outcome_for(pair));
      asked = 0;
      for (List* const list : std::span(active_).first(std::exchange(active, 0))) {
        const std::uint32_t best = list->best_offer();
        if (best >= no_offer) continue;
        const std::size_t at = best % room;
        list->merge_at(at);
        questions_[asked++] = question(*list, at);
        questions_[asked++] = question(*list, list->previous[at]);
        active_[active++] = list;
      }
    }
    for (const List& list : std::span(lists_).first(std::exchange(count_, 0))) {
      std::size_t kept = 0;
      for (std::size_t at = 0; at < list.count; at = list.next[at])
        (*list.ids)[kept++] = list.tokens[at];
      list.ids->resize(kept);
    }
  }

 private:
  static constexpr std::size_t most_lists = 16;
  static constexpr std::uint32_t room = longest_short_list + 1;
  static constexpr std::uint32_t no_offer = Merges::no_rank * room;

  struct List {
    void offer(std::size_t at, Merges::Outcome outcome) {
      offers[at] = outcome.rank * room + static_cast<std::uint32_t>(at);
      results[at] = outcome.result;
    }

    [[nodiscard]] HWY_INLINE std::uint32_t best_offer() const {
      constexpr hn::CappedTag<std::uint32_t, 16> lanes;
      auto best = hn::Set(lanes, no_offer);
      for (std::size_t first = 0; first < count; first += 16) {
        for (std::size_t at = first; at < first + 16; at += hn::MaxLanes(lanes))
          best = hn::Min(best, hn::LoadU(lanes, &offers[at]));
      }
      return hn::GetLane(hn::MinOfLanes(lanes, best));
    }

    void merge_at(std::size_t at) {
      const std::size_t taken = next[at];
      const std::uint8_t after = next[taken];
      tokens[at] = results[at];
      offers[taken] = no_offer;
      next[at] = after;
      previous[after] = static_cast<std::uint8_t>(at);
    }

    /// For each pair of neighbours: the rank and then the position, so the least comes next.
    std::array<std::uint32_t, room> offers;
    std::array<std::int32_t, room> results;
    std::array<std::int32_t, room> tokens;
    std::array<std::uint8_t, room> next;
    std::array<std::uint8_t, room> previous;
    std::vector<std::int32_t>* ids;
    std::size_t count;
  };

  struct Question {
    List* list;
    std::size_t at;
    std::uint64_t pair;
    const Merges::Slot* slot;
  };

  HWY_INLINE Question question(List& list, std::size_t at) const {
    const std::uint64_t pair = Merges::pair_of(list.tokens[at], list.tokens[list.next[at]]);
    const Merges::Slot* const slot = &merges_.slot_for(pair);
    __builtin_prefetch(slot);
    return {&list, at, pair, slot};
  }

  const Merges& merges_;
  std::array<List, most_lists> lists_;
  std::array<List*, most_lists> active_;
  std::array<Question, most_lists * room> questions_;
  std::size_t count_ = 0;
  std::size_t asked_ = 0;
};

}  // namespace

void merge_short_lists(const Merges& merges, std::span<std::vector<std::int32_t>> lists) {
  ShortLists short_lists(merges);
  for (std::vector<std::int32_t>& ids : lists) {
    if (ids.size() > 1 && ids.size() <= longest_short_list) short_lists.add(ids);
  }
  short_lists.finish();
}

}  // namespace weft::detail::tokenizers::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::tokenizers {

HWY_EXPORT(merge_short_lists);

void merge_short_lists(const Merges& merges, std::span<std::vector<std::int32_t>> lists) {
  HWY_DYNAMIC_DISPATCH(merge_short_lists)(merges, lists);
}

}  // namespace weft::detail::tokenizers
#endif
