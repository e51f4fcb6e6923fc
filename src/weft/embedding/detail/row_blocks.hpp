#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "weft/embedding/detail/shard.hpp"
#include "weft/state/detail/contents.hpp"

namespace weft::detail {

/// Describes `values`, an array with a row of `row_shape` for each row of the shard, as a global
/// tensor. Rows dealt out by remainder are no box, so each rank of each replica stands for its
/// own block of consecutive rows, which is put together and taken apart in slabs of `slab_bytes`.
/// After a load, the replicas swap what they have read.
Piece as_row_block(std::string key, const std::shared_ptr<const Shard>& shard,
                   const Vector<float>& values, const Shape& row_shape,
                   std::int64_t slab_bytes = std::int64_t{4} << 20U);

}  // namespace weft::detail
