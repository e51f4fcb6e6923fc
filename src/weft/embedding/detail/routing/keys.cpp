#include "weft/embedding/detail/routing/keys.hpp"

#include <numeric>

#include "weft/core/detail/fail.hpp"
#include "weft/embedding/detail/routing/key_hash.hpp"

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

void write_hashes(const Space& space, const Ids& ids, std::int64_t* hashes) {
  Kokkos::parallel_for(
      "weft::plan::hashes", Range(space, 0, ids.size()), KOKKOS_LAMBDA(std::int64_t at) {
        hashes[at] = static_cast<std::int64_t>(hash_of_key(static_cast<std::uint64_t>(ids[at])));
      });
}

/// Gives equal hashes equal keys, by way of an open-addressed table of their positions. Which of
/// its positions a hash gets may vary, and reaches no result.
struct HashNumbering {
  KeyLayout layout;
  const std::int64_t* hashes;
  std::int32_t* positions;  // each plus one
  std::int64_t mask;
  bool has_padding;
  std::int64_t padding;
  std::int64_t* keys;

  template <class Claim>
  KOKKOS_FUNCTION void write_key(std::int64_t at, const Claim& claim) const {
    const std::int64_t hash = hashes[at];
    std::int32_t held = 0;
    for (std::int64_t place = hash;; ++place) {
      held = claim(positions[place & mask], static_cast<std::int32_t>(at + 1));
      if (hashes[held - 1] == hash) break;
    }
    const int owner = part_of_hash(static_cast<std::uint64_t>(hash), layout.owners);
    keys[at] = has_padding && hash == padding ? layout.padding() : layout.key_of(owner, held - 1);
  }
};

struct AtomicClaim {
  KOKKOS_FUNCTION std::int32_t operator()(std::int32_t& place, std::int32_t own) const {
    const std::int32_t held = Kokkos::atomic_compare_exchange(&place, 0, own);
    return held != 0 ? held : own;
  }
};

/// For one thread, which would mispredict a branch.
struct PlainClaim {
  KOKKOS_FUNCTION std::int32_t operator()(std::int32_t& place, std::int32_t own) const {
    return place |= own & -static_cast<std::int32_t>(place == 0);
  }
};

void number_hashes(const Space& space, const HashNumbering numbering, std::int64_t count) {
  if (use_host_loops() && space.concurrency() == 1) {
    for (std::int64_t at = 0; at < count; ++at) numbering.write_key(at, PlainClaim());
    return;
  }
  Kokkos::parallel_for(
      "weft::plan::keys", Range(space, 0, count),
      KOKKOS_LAMBDA(std::int64_t at) { numbering.write_key(at, AtomicClaim()); });
}

void copy_firsts(const Space& space, const Buffer<std::int64_t>& pairs, std::int64_t* keys) {
  const std::int64_t* const values = pairs.data();
  Kokkos::parallel_for(
      "weft::plan::arrival_keys", Range(space, 0, pairs.size() / 2),
      KOKKOS_LAMBDA(std::int64_t at) { keys[at] = values[2 * at]; });
}

/// With no `hashes`, the keys.
void copy_keys(const Space& space, const Groups& groups, const std::int64_t* hashes,
               const KeyLayout& from, const KeyLayout& to, std::int64_t* keys) {
  Kokkos::parallel_for(
      "weft::plan::keys", Range(space, 0, groups.runs.positions), KOKKOS_LAMBDA(std::int64_t at) {
        const std::int64_t key = groups.keys[groups.run_of[at]];
        keys[at] = hashes != nullptr ? hashes[at] : to.key_of(from.owner_of(key), key);
      });
}

void write_run_totals(const Space& space, const Groups& groups, std::int64_t runs,
                      std::int64_t mask, const std::int64_t* hashes, const std::int64_t* pairs,
                      std::int64_t* totals) {
  Kokkos::parallel_for(
      "weft::plan::totals", Range(space, 0, runs), KOKKOS_LAMBDA(std::int64_t run) {
        const std::int32_t begin = groups.runs.starts[run];
        const std::int32_t end = groups.runs.starts[run + 1];
        std::int64_t ids = pairs == nullptr ? end - begin : 0;
        for (std::int32_t at = begin; pairs != nullptr && at < end; ++at)
          ids += pairs[2 * std::int64_t{groups.runs.order[at]} + 1];
        const std::int64_t key = groups.keys[run] & mask;
        totals[2 * run] = hashes != nullptr ? hashes[key] : key;
        totals[2 * run + 1] = ids;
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
  std::int64_t* keys = prepare(ids, layout.is_hashed);
  std::optional<std::int64_t> padding_hash;
  for (std::int64_t number = 0; const IdList& list : lists) {
    if (layout.is_hashed) {
      write_hashes(space, list.ids, keys);
      if (list.padding) padding_hash = hash_of_key(static_cast<std::uint64_t>(*list.padding));
    } else {
      write_keys(space, partition, layout, list, ++number, keys, bad_id_.data());
    }
    keys += list.ids.size();
  }
  sort(space, layout, has_padding, padding_hash);
}

void KeyGroups::sort_pairs(const Space& space, const KeyLayout& layout,
                           const Buffer<std::int64_t>& pairs) {
  copy_firsts(space, pairs, prepare(pairs.size() / 2, layout.is_hashed));
  sort(space, layout);
}

void KeyGroups::take_pairs(const Space& space, const Buffer<std::int64_t>& pairs) {
  copy_firsts(space, pairs, prepare(pairs.size() / 2, false));
  position_mask_ = 0;
  grouping.take_as_distinct_and_sorted(space);
}

void KeyGroups::sort_joined(const Space& space, const KeyLayout& layout,
                            std::span<const std::pair<const KeyGroups*, KeyLayout>> parts) {
  std::int64_t ids = 0;
  for (const auto& [part, own_layout] : parts) ids += part->grouping.size();
  check_count(ids, "ids");
  std::int64_t* keys = prepare(ids, layout.is_hashed);
  for (const auto& [part, own_layout] : parts) {
    copy_keys(space, part->groups(), part->hashes_.data(), own_layout, layout, keys);
    keys += part->grouping.size();
  }
  sort(space, layout);
}

std::int64_t* KeyGroups::prepare(std::int64_t count, bool is_hashed) {
  std::int64_t* const keys = grouping.prepare(count);
  if (!is_hashed) return keys;
  positions_.resize(std::int64_t{4} << bits_to_count(count));
  return hashes_.resize(count);
}

void KeyGroups::sort(const Space& space, const KeyLayout& layout, bool has_padding,
                     std::optional<std::int64_t> padding_hash) {
  position_mask_ = layout.is_hashed ? layout.row_mask() : 0;
  if (layout.is_hashed) {
    Kokkos::deep_copy(space, positions_.view(), 0);
    number_hashes(
        space,
        {layout, hashes_.data(), positions_.data(), positions_.size() - 1, padding_hash.has_value(),
         padding_hash.value_or(0), grouping.prepare(hashes_.size())},
        hashes_.size());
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

void KeyGroups::write_totals(const Space& space, std::int64_t runs, std::int64_t mask,
                             const std::int64_t* pairs, std::int64_t* totals) const {
  const bool is_hashed = position_mask_ != 0;
  write_run_totals(space, groups(), runs, is_hashed ? position_mask_ : mask,
                   is_hashed ? hashes_.data() : nullptr, pairs, totals);
}

}  // namespace weft::detail
