#include "weft/embedding/detail/update/units.hpp"

#include "weft/embedding/detail/keyed/keyed_rows.hpp"
#include "weft/numeric/detail/fixed_point.hpp"

namespace weft::detail {
namespace {

/// Groups pairs of a row and a count by row, and totals the counts.
void total_by_row(const Router& router, const Buffer<std::int64_t>& pairs, bool is_sorted,
                  RowRuns& rows) {
  const Space& space = router.space;
  const std::int64_t own_rows = router.partition.local_size(router.groups.shards.rank());
  const KeyLayout layout{1, bits_to_count(own_rows)};
  if (is_sorted) {
    rows.by_row.take_pairs(space, pairs);
  } else {
    rows.by_row.sort_pairs(space, router.is_keyed ? layout.for_hashes(pairs.size() / 2) : layout,
                           pairs);
  }
  rows.count = is_sorted ? pairs.size() / 2 : rows.by_row.grouping.count_runs(space);
  rows.by_row.write_totals(space, rows.count, -1, pairs.data(), rows.totals.resize(2 * rows.count));
  rows.shifts.resize(rows.count);
}

/// A thread for each position, since a frequent row would keep one of a GPU's for very long.
void raise_to_largest(const Space& space, const Groups& groups, const std::int32_t* magnitudes,
                      const Vector<std::int32_t>& largest) {
  Kokkos::deep_copy(space, largest, 0);
  Kokkos::parallel_for(
      "weft::table::largest_of_runs", Range(space, 0, groups.runs.positions),
      KOKKOS_LAMBDA(std::int64_t at) {
        Kokkos::atomic_fetch_max(&largest(groups.run_of[at]), magnitudes[at]);
      });
}

void largest_exponents(const Space& space, const Requests& requests, const std::int32_t* magnitudes,
                       Buffer<std::int32_t>& scratch, std::uint8_t* target) {
  const Runs runs = requests.groups().runs;
  const std::int32_t* const found = use_host_loops() ? nullptr : scratch.resize(requests.count);
  if (found != nullptr) raise_to_largest(space, requests.groups(), magnitudes, scratch.view());
  Kokkos::parallel_for(
      "weft::table::exponents", Range(space, 0, requests.count), KOKKOS_LAMBDA(std::int64_t run) {
        std::int32_t largest = found != nullptr ? found[run] : 0;
        for (std::int32_t at = runs.starts[run]; found == nullptr && at < runs.starts[run + 1];
             ++at)
          largest = magnitudes[runs.order[at]] > largest ? magnitudes[runs.order[at]] : largest;
        target[run] = static_cast<std::uint8_t>(exponent_above(largest) - min_exponent);
      });
}

/// Each run gets the largest of its arrivals' shifts, and the bits of its count in `totals`. Either
/// may be null.
void combine_shifts(const Space& space, const Runs& runs, const std::uint8_t* of_arrivals,
                    const std::int64_t* totals, const Buffer<std::uint8_t>& target) {
  std::uint8_t* const shifts = target.data();
  Kokkos::parallel_for(
      "weft::table::shifts", Range(space, 0, target.size()), KOKKOS_LAMBDA(std::int64_t run) {
        int largest = 0;
        for (std::int32_t at = runs.starts[run];
             of_arrivals != nullptr && at < runs.starts[run + 1]; ++at) {
          largest = of_arrivals[runs.order[at]] > largest ? of_arrivals[runs.order[at]] : largest;
        }
        shifts[run] = static_cast<std::uint8_t>(
            largest + (totals != nullptr ? bits_to_count(totals[2 * run + 1]) : 0));
      });
}

/// Gives arrivals the shifts of their runs.
void spread_shifts(const Space& space, const std::int32_t* run_of, const std::uint8_t* shifts,
                   const Buffer<std::uint8_t>& of_arrivals) {
  std::uint8_t* const target = of_arrivals.data();
  Kokkos::parallel_for(
      "weft::table::shifts", Range(space, 0, of_arrivals.size()),
      KOKKOS_LAMBDA(std::int64_t at) { target[at] = shifts[run_of[at]]; });
}

/// From the exponents of the last hop's arrivals, if `has_exponents`, and the counts.
void settle_row_shifts(const Router& router, const Routes& routes, UpdateRoutes& updates,
                       bool has_exponents) {
  const Space& space = router.space;
  const std::optional<Communicator>& replicas = router.groups.replicas;
  const RowRuns& own = updates.own;
  const RowRuns& joined = updates.joined;
  const Buffer<std::uint8_t>& arrived = updates.hops.at(routes.last_hop()).of_arrivals;
  combine_shifts(space, own.by_row.groups().runs, has_exponents ? arrived.data() : nullptr,
                 replicas ? nullptr : own.totals.data(), own.shifts);
  if (!replicas) return;
  if (has_exponents) {
    exchange(space, *replicas, own.shifts.data(), updates.to_replicas, updates.joined_shifts.data(),
             updates.from_replicas);
  }
  combine_shifts(space, joined.by_row.groups().runs,
                 has_exponents ? updates.joined_shifts.data() : nullptr, joined.totals.data(),
                 joined.shifts);
  const Segment mine = updates.from_replicas[static_cast<std::size_t>(replicas->rank())];
  spread_shifts(space, joined.by_row.groups().run_of + mine.offset, joined.shifts.data(),
                own.shifts);
}

void return_shifts(const Router& router, const Routes& routes, UpdateRoutes& updates,
                   const Meanwhile& meanwhile) {
  const std::int32_t* run_of = updates.own.by_row.groups().run_of;
  const std::uint8_t* of_runs = updates.own.shifts.data();
  for (std::size_t hop = routes.last_hop() + 1; hop-- > 0;) {
    const Requests& requests = routes.hops.at(hop);
    const HopShifts& shifts = updates.hops.at(hop);
    spread_shifts(router.space, run_of, of_runs, shifts.of_arrivals);
    exchange(router.space, router.groups.shards, shifts.of_arrivals.data(), requests.from_all,
             shifts.of_requests.data(), requests.to_all, 1,
             hop == routes.last_hop() ? meanwhile : Meanwhile());
    run_of = requests.groups().run_of;
    of_runs = shifts.of_requests.data();
  }
}

void group_arrivals(const Router& router, std::int64_t sum_bytes, const Routes& routes,
                    UpdateRoutes& updates) {
  const ShardGroups& groups = router.groups;
  total_by_row(router, routes.hops.at(routes.last_hop()).arrived, groups.shards.size() == 1,
               updates.own);
  if (groups.replicas) {
    const std::int64_t runs = updates.own.count;
    const auto copies = static_cast<std::size_t>(groups.replicas->size());
    updates.own_counts.assign(copies, runs);
    updates.joined_counts.resize(copies);
    groups.replicas->all_to_all(updates.own_counts, updates.joined_counts);
    updates.to_replicas.assign(copies, {0, runs});
    groups.together([&] {
      const std::int64_t count = lay_out(updates.joined_counts, updates.from_replicas);
      check_count(count, "requests to one rank");
      updates.joined_arrivals.resize(2 * count);
      updates.joined_shifts.resize(count);
      updates.joined_sums.resize(count * sum_bytes);
      updates.own_sums.resize(runs * sum_bytes);
    });
    exchange(router.space, *groups.replicas, updates.own.totals.data(), updates.to_replicas,
             updates.joined_arrivals.data(), updates.from_replicas, 2);
    total_by_row(router, updates.joined_arrivals, false, updates.joined);
  }
  updates.serial = routes.serial;
}

}  // namespace

void make_room_for_routes(Shard& shard, const Routes& routes, UpdateRoutes& updates) {
  const std::int64_t arrivals = routes.hops.at(routes.last_hop()).arrivals;
  if (shard.keyed) shard.keyed->make_room(arrivals);
  if (updates.serial == routes.serial) return;
  for (std::size_t hop = 0; hop <= routes.last_hop(); ++hop) {
    updates.hops.at(hop).of_requests.resize(routes.hops.at(hop).count);
    updates.hops.at(hop).of_arrivals.resize(routes.hops.at(hop).arrivals);
  }
  updates.own.by_row.make_room(arrivals, shard.keyed && shard.router.groups.shards.size() > 1);
  updates.own.totals.resize(2 * arrivals);
  updates.own.shifts.resize(arrivals);
}

void find_update_routes(Shard& shard, const Routes& routes, UpdateRoutes& updates) {
  const ShardGroups& groups = shard.router.groups;
  if (updates.serial != routes.serial)
    group_arrivals(shard.router, shard.sum_bytes(), routes, updates);
  if (shard.keyed && groups.replicas)
    groups.together([&] { shard.keyed->make_room(updates.joined.count); });
}

void shift_by_count(const Router& router, const Routes& routes, UpdateRoutes& updates,
                    const Meanwhile& meanwhile) {
  settle_row_shifts(router, routes, updates, false);
  return_shifts(router, routes, updates, meanwhile);
}

void shift_by_magnitude(const Router& router, const Routes& routes, UpdateRoutes& updates,
                        const std::int32_t* magnitudes) {
  for (std::size_t hop = 0; hop <= routes.last_hop(); ++hop) {
    const Requests& requests = routes.hops.at(hop);
    const HopShifts& shifts = updates.hops.at(hop);
    if (hop == 0) {
      largest_exponents(router.space, requests, magnitudes, updates.largest,
                        shifts.of_requests.data());
    } else {
      combine_shifts(router.space, requests.groups().runs, updates.hops[0].of_arrivals.data(),
                     nullptr, shifts.of_requests);
    }
    exchange(router.space, router.groups.shards, shifts.of_requests.data(), requests.to_all,
             shifts.of_arrivals.data(), requests.from_all);
  }
  settle_row_shifts(router, routes, updates, true);
  return_shifts(router, routes, updates, {});
}

}  // namespace weft::detail
