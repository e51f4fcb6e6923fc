#pragma once

#include <memory>
#include <string>

#include "weft/embedding/detail/storage/shard.hpp"
#include "weft/state/detail/contents.hpp"

namespace weft::detail {

/// Describes a member's rows of `array` as a global tensor. Rows dealt out by remainder are no box,
/// so each rank of each replica stands for its own block of consecutive rows, which is put together
/// and taken apart in slabs. After a load, the replicas swap what they have read.
Piece as_row_block(std::string key, const std::shared_ptr<const Shard>& shard, const Member& member,
                   const RowArray& array);

}  // namespace weft::detail
