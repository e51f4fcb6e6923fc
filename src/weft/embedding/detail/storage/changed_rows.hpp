#pragma once

#include <memory>
#include <span>

#include "weft/embedding/detail/storage/shard.hpp"
#include "weft/state/detail/contents.hpp"

namespace weft::detail {

/// The rows that the shard's tracker lists, each on the rank in whose block it lies. `blocks` has
/// that of each rank of this replica, in a member that starts at `first_row`. Collective.
ChangedRows changed_rows_in(const std::shared_ptr<const Shard>& shard, const RowArray& array,
                            std::span<const Segment> blocks, std::int64_t first_row);

}  // namespace weft::detail
