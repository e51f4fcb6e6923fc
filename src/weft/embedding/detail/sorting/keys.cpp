#include "weft/embedding/detail/sorting/keys.hpp"

#include <numeric>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

void write_keys(const Space& space, const Partition& partition, const KeyLayout& layout,
                const IdList& list, std::int64_t number, std::int64_t* keys, BadId* bad) {
  const Ids ids = list.ids;
  const std::int64_t first_row = list.first_row;
  const std::int64_t rows = list.rows;
  const bool has_padding = list.padding.has_value();
  const std::int64_t padding = list.padding.value_or(0);
  Kokkos::parallel_for(
      "weft::plan::keys", Range(space, 0, ids.size()), KOKKOS_LAMBDA(std::int64_t at) {
        const std::int64_t id = ids[at];
        const bool is_padding = has_padding && id == padding;
        if (id >= 0 && id < rows && !is_padding) {
          const int owner = partition.owner(first_row + id);
          keys[at] = layout.key_of(owner, partition.owned_before(first_row + id, owner));
          return;
        }
        keys[at] = layout.padding();
        if (is_padding || Kokkos::atomic_compare_exchange(&bad->list, std::int64_t{0}, number) != 0)
          return;
        bad->position = at;
        bad->id = id;
      });
}

/// The last of `ends` tells whether there is a bad id, which saves a second copy to the host.
void find_ends(const Space& space, const Groups& groups, const KeyLayout& layout, bool in_positions,
               const BadId* bad, std::int64_t* ends) {
  Kokkos::parallel_for(
      "weft::plan::slot_ends", Range(space, 0, layout.owners), KOKKOS_LAMBDA(std::int64_t slot) {
        const std::int64_t run =
            count_up_to(groups.keys, groups.count(), ((slot + 1) << layout.row_bits) - 1);
        ends[slot] = in_positions && run > 0 ? groups.runs.starts[run] : run;
        if (slot == 0) ends[layout.owners] = bad != nullptr ? bad->list : 0;
      });
}

}  // namespace

void check_count(std::int64_t count, const char* what) {
  if (count <= INT32_MAX) return;
  bad_input("{} {} in one plan are over the limit of {}; use smaller steps", count, what,
            INT32_MAX);
}

void KeyGroups::sort_ids(const Space& space, const Partition& partition, const KeyLayout& layout,
                         std::span<const IdList> lists, bool sorts_bad_ids) {
  std::int64_t ids = 0;
  bool has_padding = sorts_bad_ids;
  for (const IdList& list : lists) {
    ids += list.ids.size();
    has_padding |= list.padding.has_value();
  }
  check_count(ids, "ids");
  if (bad_id() == nullptr) {
    bad_id_ = allocate<BadId>("weft::plan::bad_id", 1);
    const BadId none{};
    copy_from_host(space, bad_id_.data(), &none, 1);
  }
  std::int64_t* keys = grouping.prepare(ids);
  for (std::int64_t number = 0; const IdList& list : lists) {
    write_keys(space, partition, layout, list, ++number, keys, bad_id_.data());
    keys += list.ids.size();
  }
  grouping.sort(space, layout.padding() + (has_padding ? 1 : 0));
}

void KeyGroups::check_ids(const Space& space, std::span<const IdList> lists) const {
  BadId bad{};
  copy_to_host(space, &bad, bad_id(), 1);
  if (bad.list == 0) return;
  const BadId none{};
  copy_from_host(space, bad_id_.data(), &none, 1);
  const IdList& list = lists[static_cast<std::size_t>(bad.list - 1)];
  bad_input("id {} (at position {}) is not a row{}{}; ids run from 0 to {}", bad.id, bad.position,
            list.name.empty() ? "" : " of ", list.name, list.rows - 1);
}

const std::vector<std::int64_t>& KeyGroups::count(const Space& space, const KeyLayout& layout,
                                                  Count what, std::span<const IdList> lists) {
  find_ends(space, grouping.groups(), layout, what == Count::positions,
            lists.empty() ? nullptr : bad_id(), ends_.resize(layout.owners + 1));
  counts_.resize(static_cast<std::size_t>(ends_.size()));
  copy_to_host(space, counts_.data(), ends_.data(), ends_.size());
  if (counts_.back() != 0) check_ids(space, lists);
  counts_.pop_back();
  std::adjacent_difference(counts_.begin(), counts_.end(), counts_.begin());
  return counts_;
}

void take_keys(const Space& space, const Buffer<std::int64_t>& pairs, Grouping& grouping) {
  const std::int64_t* const values = pairs.data();
  std::int64_t* const keys = grouping.prepare(pairs.size() / 2);
  Kokkos::parallel_for(
      "weft::plan::arrival_keys", Range(space, 0, grouping.size()),
      KOKKOS_LAMBDA(std::int64_t at) { keys[at] = values[2 * at]; });
}

void write_totals(const Space& space, const Groups& groups, std::int64_t runs, std::int64_t mask,
                  const std::int64_t* pairs, std::int64_t* totals) {
  Kokkos::parallel_for(
      "weft::plan::totals", Range(space, 0, runs), KOKKOS_LAMBDA(std::int64_t run) {
        const std::int32_t begin = groups.runs.starts[run];
        const std::int32_t end = groups.runs.starts[run + 1];
        std::int64_t ids = pairs == nullptr ? end - begin : 0;
        for (std::int32_t at = begin; pairs != nullptr && at < end; ++at)
          ids += pairs[2 * std::int64_t{groups.runs.order[at]} + 1];
        totals[2 * run] = groups.keys[run] & mask;
        totals[2 * run + 1] = ids;
      });
}

}  // namespace weft::detail
