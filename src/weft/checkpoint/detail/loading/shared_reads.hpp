#pragma once

#include <span>

#include "weft/checkpoint/detail/loading/unpacker.hpp"
#include "weft/comm/detail/patterns/deferred_failure.hpp"

namespace weft::detail {

/// Does this rank's tasks that other ranks have a part in, and takes its own parts of theirs.
/// Collective, also after a failure.
void share_reads(const Communicator& ranks, std::span<const ReadTask* const> tasks,
                 std::span<const Item> items, BlockReader& reader, Unpacker& unpacker,
                 DeferredFailure& failure);

}  // namespace weft::detail
