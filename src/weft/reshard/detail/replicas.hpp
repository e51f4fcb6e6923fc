#pragma once

#include "weft/reshard/detail/items.hpp"

namespace weft::detail {

/// A planner's step for the source side. It checks that the items of each tensor agree and cover
/// it, and decides which replica provides which part, in parts of at least `share_bytes`. Its
/// answers are pairs of an item's number and a part of its box. Local.
PeerMessages choose_replicas(const PeerMessages& descriptors, int ranks, int own_rank,
                             std::int64_t share_bytes);

}  // namespace weft::detail
