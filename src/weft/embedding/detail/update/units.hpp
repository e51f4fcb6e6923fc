#pragma once

#include "weft/comm/detail/patterns/shard_groups.hpp"
#include "weft/embedding/detail/routing/routes.hpp"

// Finding, for each row of a step, how many gradients it has and how large they are, on all ranks.
// Both calls are collective.
namespace weft::detail {

/// Arrivals in a run for each row that they ask for.
struct RowRuns {
  Grouping by_row;
  Buffer<std::int64_t> totals{"weft::plan::totals"};  ///< Pairs like the arrivals', of each run.
  Buffer<std::uint8_t> shifts{"weft::plan::shifts"};  ///< Of each run's fixed-point unit.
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
  Buffer<std::int32_t> own_sums{"weft::plan::replica_sums"};
  Buffer<std::int32_t> joined_sums{"weft::plan::replica_sums"};

  Buffer<std::uint8_t> request_shifts{"weft::plan::shifts"};
  Buffer<std::uint8_t> arrival_shifts{"weft::plan::shifts"};
  Buffer<std::uint8_t> joined_shifts{"weft::plan::shifts"};
};

/// Groups the arrivals by row, over all replicas too. Does nothing if `updates` are of these
/// routes.
void find_update_routes(const Space& space, const ShardGroups& groups, std::int64_t local_rows,
                        int dim, const Routes& routes, UpdateRoutes& updates);

/// Fills the shifts of the requests and of the rows. Without `magnitudes` they are the bits of each
/// row's count. With those, for each id, they also rise with its largest, from `min_exponent`.
void choose_shifts(const Space& space, const ShardGroups& groups, const std::int32_t* magnitudes,
                   bool has_magnitudes, const Requests& pulls, UpdateRoutes& updates);

}  // namespace weft::detail
