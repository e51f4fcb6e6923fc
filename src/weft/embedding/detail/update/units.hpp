#pragma once

#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/embedding/detail/storage/shard.hpp"

// Finding, for each row of a step, how many gradients it has and how large they are, on all ranks.
// All calls but the first are collective.
namespace weft::detail {

/// Arrivals in a run for each row that they ask for.
struct RowRuns {
  KeyGroups by_row;
  std::int64_t count = 0;
  Buffer<std::int64_t> totals{"weft::plan::totals"};  ///< Pairs like the arrivals', of each run.
  Buffer<std::uint8_t> shifts{"weft::plan::shifts"};  ///< Of each run's fixed-point unit.
};

struct HopShifts {
  Buffer<std::uint8_t> of_requests{"weft::plan::shifts"};
  Buffer<std::uint8_t> of_arrivals{"weft::plan::shifts"};
};

/// What an Updater works out from a plan's Routes, at its first step on that plan.
struct UpdateRoutes {
  std::int64_t serial = 0;  ///< Of those Routes.
  RowRuns own;

  /// With replicas, each passes the totals of its arrivals on to all, as the arrivals of these.
  RowRuns joined;
  std::vector<std::int64_t> own_counts;
  std::vector<std::int64_t> joined_counts;
  std::vector<Segment> to_replicas;
  std::vector<Segment> from_replicas;
  Buffer<std::int64_t> joined_arrivals{"weft::plan::arrivals"};
  Buffer<std::byte> own_sums{"weft::plan::replica_sums"};
  Buffer<std::byte> joined_sums{"weft::plan::replica_sums"};

  std::array<HopShifts, 2> hops;
  Buffer<std::uint8_t> joined_shifts{"weft::plan::shifts"};
  Buffer<std::int32_t> largest{"weft::table::magnitudes"};  ///< Of each request.
};

/// Comes before the next, and before an agreement on whether it failed.
void make_room_for_routes(Shard& shard, const Routes& routes, UpdateRoutes& updates);

/// Groups the arrivals by row, over all replicas too, unless `updates` are of these routes already.
void find_update_routes(Shard& shard, const Routes& routes, UpdateRoutes& updates);

/// The first of two ways to fill the shifts of the rows and of the first hop's requests: with the
/// bits of each row's count. `meanwhile` runs while they come back from the owners.
void shift_by_count(const Router& router, const Routes& routes, UpdateRoutes& updates,
                    const Meanwhile& meanwhile = {});

/// The second: they also rise with the largest of the row's `magnitudes`, which are for each id,
/// from `min_exponent`.
void shift_by_magnitude(const Router& router, const Routes& routes, UpdateRoutes& updates,
                        const std::int32_t* magnitudes);

}  // namespace weft::detail
