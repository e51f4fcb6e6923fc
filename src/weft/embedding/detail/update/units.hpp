#pragma once

#include "weft/comm/detail/patterns/shard_groups.hpp"
#include "weft/embedding/detail/routing/routes.hpp"

// Finding, for each row of a step, how many gradients it has and how large they are, on all ranks.
// Both calls are collective.
namespace weft::detail {

/// Groups the arrivals by row, over all replicas too. Once is enough for a plan.
void find_update_routes(const Space& space, const ShardGroups& groups, std::int64_t local_rows,
                        int dim, Routes& routes);

/// Fills the shifts of the requests and of the rows. Without `magnitudes` they are the bits of each
/// row's count. With those, for each id, they also rise with its largest, from `min_exponent`.
void choose_shifts(const Space& space, const ShardGroups& groups, const std::int32_t* magnitudes,
                   bool has_magnitudes, Routes& routes);

}  // namespace weft::detail
