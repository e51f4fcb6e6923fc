// How KeyedRows drops keys. They go in one order, whatever the ranks: the oldest first, and those
// of one age by their hashes.

#include <vector>

#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/embedding/detail/keyed/keyed_rows.hpp"

namespace weft::detail {
namespace {

constexpr int selection_bits = 11;
constexpr std::int64_t selection_bins = 1 << selection_bits;

/// A place in that order. The keys before it are dropped.
struct Cutoff {
  std::uint32_t age = UINT32_MAX;
  std::uint64_t hash = 0;
};

struct Eviction {
  std::int64_t step;
  Cutoff of_rows = {};
  Cutoff of_waiting = {};

  [[nodiscard]] KOKKOS_FUNCTION bool drops(const KeyEntry& entry) const {
    const Cutoff cutoff = entry.row > 0 ? of_rows : of_waiting;
    const std::uint32_t age = entry.age_at(step);
    return entry.row != 0 && (age > cutoff.age || (age == cutoff.age && entry.hash < cutoff.hash));
  }
};

/// One pass of a radix selection: it counts the next digit of the values that begin with `prefix`.
struct DigitCount {
  KeyBuckets buckets;
  std::int64_t step;
  bool is_of_rows;
  std::uint32_t age;  // the most that any key has; or with `is_of_hashes`, that of all that count
  bool is_of_hashes;
  std::int32_t* counts;
  std::uint64_t prefix = 0;
  int shift = 0;

  KOKKOS_FUNCTION void operator()(std::int64_t at) const {
    const KeyEntry entry = buckets.entries[at];
    if (entry.row == 0 || (entry.row > 0) != is_of_rows) return;
    const std::uint32_t youth = age - entry.age_at(step);
    const std::uint64_t digits = (is_of_hashes ? entry.hash : youth) >> shift;
    if ((!is_of_hashes || youth == 0) && digits >> selection_bits == prefix)
      Kokkos::atomic_add(&counts[digits % selection_bins], 1);
  }
};

/// Returns a value that at most `wanted` of all shards' lie below, and as many as can be. It takes
/// their number off `wanted`.
std::uint64_t select_value(const Router& router, DigitCount count, int bits, std::int64_t& wanted) {
  std::vector<std::int32_t> own(selection_bins);
  count.shift = static_cast<int>(divide_up(bits, selection_bits)) * selection_bits;
  while (count.shift > 0 && wanted > 0) {
    count.shift -= selection_bits;
    Kokkos::deep_copy(router.space, Vector<std::int32_t>(count.counts, own.size()), 0);
    Kokkos::parallel_for("weft::table::count_ages", Range(router.space, 0, count.buckets.size),
                         count);
    copy_to_host(router.space, own.data(), count.counts, selection_bins);
    std::vector<std::int64_t> all(own.begin(), own.end());
    router.groups.shards.all_reduce(std::span(all), Reduction::sum);
    std::size_t digit = 0;
    while (all.at(digit) <= wanted) wanted -= all[digit++];
    count.prefix = count.prefix << selection_bits | digit;
  }
  return count.prefix << count.shift;
}

/// With `wanted` keys of one kind before it, of which there are more. Collective.
Cutoff cutoff_after(const Shard& shard, bool is_of_rows, std::int64_t wanted) {
  const auto oldest = static_cast<std::uint32_t>(std::min<std::int64_t>(shard.steps, UINT32_MAX));
  Vector<std::int32_t> counts;
  shard.router.groups.shards.together(
      [&] { counts = allocate<std::int32_t>("weft::table::age_counts", selection_bins); });
  DigitCount count{
      shard.keyed->held.index.buckets(), shard.steps, is_of_rows, oldest, false, counts.data()};
  count.age -= static_cast<std::uint32_t>(
      select_value(shard.router, count, bits_to_count(std::int64_t{oldest} + 1), wanted));
  count.is_of_hashes = true;
  return {count.age, wanted > 0 ? select_value(shard.router, count, 64, wanted) : 0};
}

/// With rows in the high half.
std::int64_t count_dropped(const Space& space, const KeyBuckets buckets, const Eviction eviction) {
  std::int64_t counts = 0;
  Kokkos::parallel_reduce(
      "weft::table::count_dropped", Range(space, 0, buckets.size),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & sum) {
        const KeyEntry entry = buckets.entries[at];
        if (eviction.drops(entry)) sum += entry.row > 0 ? (std::int64_t{1} << 32U) + 1 : 1;
      },
      counts);
  return counts;
}

void keep_the_rest(const Space& space, const KeyBuckets from, const Eviction eviction,
                   const KeyBuckets to, std::int32_t* freed) {
  Kokkos::parallel_scan(
      "weft::table::drop_keys", Range(space, 0, from.size),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & before, bool is_final) {
        const KeyEntry entry = from.entries[at];
        if (!eviction.drops(entry)) {
          if (is_final && entry.row != 0) to.insert(entry);
        } else if (entry.row > 0) {
          if (is_final) freed[before] = entry.row;
          ++before;
        }
      });
}

/// Local. It builds the index anew, since probing needs runs without gaps.
void drop_keys(const Space& space, const Eviction& eviction, ShardKeys& held) {
  const std::int64_t counts = count_dropped(space, held.index.buckets(), eviction);
  if (counts == 0) return;
  const std::int64_t free_count = held.free_count + (counts >> 32U);
  ShardKeys kept{KeyIndex(space, held.index.room() - 1), held.keys - (counts & UINT32_MAX),
                 held.rows_end, allocate<std::int32_t>("weft::table::free_rows", free_count),
                 free_count};
  const std::pair<std::int64_t, std::int64_t> free_before(0, held.free_count);
  Kokkos::deep_copy(space, Kokkos::subview(kept.free_rows, free_before),
                    Kokkos::subview(held.free_rows, free_before));
  keep_the_rest(space, held.index.buckets(), eviction, kept.index.buckets(),
                kept.free_rows.data() + held.free_count);
  wait_for_kernels(space);
  held = std::move(kept);
}

}  // namespace

void KeyedRows::drop_old_keys() {
  const ProfileRegion region("weft::table::drop_old_keys");
  const Router& router = shard_.router;
  const std::int64_t step = shard_.steps;
  if (rules.expire_after && step % std::max<std::int64_t>(*rules.expire_after / 8, 1) == 0) {
    const Cutoff expired{static_cast<std::uint32_t>(*rules.expire_after - 1)};
    router.groups.together([&] { drop_keys(router.space, {step, expired, expired}, held); });
  }
  if (!rules.capacity) return;
  const std::int64_t capacity = *rules.capacity;
  const KeyCounts counts = count_on_all_shards();
  if (counts.rows <= capacity && counts.waiting <= capacity) return;
  const auto cutoff_for = [&](bool is_of_rows, std::int64_t count) {
    if (count <= capacity) return Cutoff();
    return cutoff_after(shard_, is_of_rows, count - (capacity - capacity / 16));
  };
  Eviction eviction{step};
  router.groups.over_shards([&] {
    eviction = {step, cutoff_for(true, counts.rows), cutoff_for(false, counts.waiting)};
  });
  router.groups.together([&] { drop_keys(router.space, eviction, held); });
}

}  // namespace weft::detail
