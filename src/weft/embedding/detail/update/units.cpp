#include "weft/embedding/detail/update/units.hpp"

#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/numeric/detail/fixed_point.hpp"

namespace weft::detail {
namespace {

/// Groups pairs of a row and a count by row, and totals the counts.
void total_by_row(const Space& space, const Buffer<std::int64_t>& pairs, std::int64_t local_rows,
                  bool is_sorted, RowRuns& runs) {
  const std::int64_t count = pairs.size() / 2;
  const std::int64_t* const arrivals = pairs.data();
  std::int64_t* const keys = runs.by_row.prepare(count);
  Kokkos::parallel_for(
      "weft::plan::arrival_keys", Range(space, 0, count),
      KOKKOS_LAMBDA(std::int64_t arrival) { keys[arrival] = arrivals[2 * arrival]; });
  if (is_sorted) {
    runs.by_row.take_as_distinct_and_sorted(space);
  } else {
    runs.by_row.sort(space, local_rows);
  }
  const std::int64_t* const rows = runs.by_row.run_keys();
  const Runs of_row = runs.by_row.as_runs();
  std::int64_t* const totals = runs.totals.resize(2 * runs.by_row.runs());
  runs.shifts.resize(runs.by_row.runs());
  Kokkos::parallel_for(
      "weft::plan::totals", Range(space, 0, runs.by_row.runs()), KOKKOS_LAMBDA(std::int64_t run) {
        std::int64_t ids = 0;
        for (std::int32_t at = of_row.starts[run]; at < of_row.starts[run + 1]; ++at)
          ids += arrivals[2 * std::int64_t{of_row.order[at]} + 1];
        totals[2 * run] = rows[run];
        totals[2 * run + 1] = ids;
      });
}

void largest_exponents(const Space& space, const Grouping& grouping, const std::int32_t* magnitudes,
                       std::uint8_t* target) {
  const Runs runs = grouping.as_runs();
  Kokkos::parallel_for(
      "weft::table::exponents", Range(space, 0, grouping.runs()), KOKKOS_LAMBDA(std::int64_t run) {
        std::int32_t largest = 0;
        for (std::int32_t at = runs.starts[run]; at < runs.starts[run + 1]; ++at) {
          largest = magnitudes[runs.order[at]] > largest ? magnitudes[runs.order[at]] : largest;
        }
        target[run] = static_cast<std::uint8_t>(exponent_above(largest) - min_exponent);
      });
}

/// Each run gets the largest of its arrivals' shifts, if there are any; and the bits of its count.
void combine_shifts(const Space& space, const std::uint8_t* of_arrivals, bool adds_headroom,
                    RowRuns& rows) {
  const Runs runs = rows.by_row.as_runs();
  const std::int64_t* const totals = rows.totals.data();
  std::uint8_t* const shifts = rows.shifts.data();
  Kokkos::parallel_for(
      "weft::table::shifts", Range(space, 0, rows.by_row.runs()), KOKKOS_LAMBDA(std::int64_t run) {
        int largest = 0;
        for (std::int32_t at = runs.starts[run];
             of_arrivals != nullptr && at < runs.starts[run + 1]; ++at) {
          largest = of_arrivals[runs.order[at]] > largest ? of_arrivals[runs.order[at]] : largest;
        }
        shifts[run] = static_cast<std::uint8_t>(
            largest + (adds_headroom ? bits_to_count(totals[2 * run + 1]) : 0));
      });
}

/// Gives these arrivals the shifts of their rows.
void spread_shifts(const Space& space, const RowRuns& rows, Segment arrivals,
                   std::uint8_t* target) {
  const std::int32_t* const run_of = rows.by_row.run_of();
  const std::uint8_t* const shifts = rows.shifts.data();
  Kokkos::parallel_for(
      "weft::table::shifts", Range(space, 0, arrivals.count),
      KOKKOS_LAMBDA(std::int64_t at) { target[at] = shifts[run_of[arrivals.offset + at]]; });
}

}  // namespace

void find_update_routes(const Space& space, const ShardGroups& groups, std::int64_t local_rows,
                        int dim, const Routes& routes, UpdateRoutes& updates) {
  if (updates.serial == routes.serial) return;
  total_by_row(space, routes.pulls.arrived, local_rows, groups.shards.size() == 1, updates.own);
  if (groups.replicas) {
    const std::int64_t runs = updates.own.by_row.runs();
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
      updates.joined_sums.resize(count * dim);
      updates.own_sums.resize(runs * dim);
    });
    exchange(space, *groups.replicas, updates.own.totals.data(), updates.to_replicas,
             updates.joined_arrivals.data(), updates.from_replicas, 2);
    total_by_row(space, updates.joined_arrivals, local_rows, false, updates.joined);
  }
  updates.serial = routes.serial;
}

void choose_shifts(const Space& space, const ShardGroups& groups, const std::int32_t* magnitudes,
                   bool has_magnitudes, const Requests& pulls, UpdateRoutes& updates) {
  std::uint8_t* const of_requests = updates.request_shifts.resize(pulls.count);
  std::uint8_t* const of_arrivals = updates.arrival_shifts.resize(pulls.arrivals);
  if (has_magnitudes) {
    largest_exponents(space, pulls.groups.grouping, magnitudes, of_requests);
    exchange(space, groups.shards, of_requests, pulls.to_all, of_arrivals, pulls.from_all);
  }
  combine_shifts(space, has_magnitudes ? of_arrivals : nullptr, !groups.replicas, updates.own);
  if (groups.replicas) {
    if (has_magnitudes) {
      exchange(space, *groups.replicas, updates.own.shifts.data(), updates.to_replicas,
               updates.joined_shifts.data(), updates.from_replicas);
    }
    combine_shifts(space, has_magnitudes ? updates.joined_shifts.data() : nullptr, true,
                   updates.joined);
    spread_shifts(space, updates.joined,
                  updates.from_replicas[static_cast<std::size_t>(groups.replicas->rank())],
                  updates.own.shifts.data());
  }
  spread_shifts(space, updates.own, {0, pulls.arrivals}, of_arrivals);
  exchange(space, groups.shards, of_arrivals, pulls.from_all, of_requests, pulls.to_all);
}

}  // namespace weft::detail
