#pragma once

#include "weft/checkpoint/detail/loading/load_planner.hpp"
#include "weft/checkpoint/detail/reading/block_reader.hpp"

namespace weft::detail {

/// Carries out the planners' orders. Collective, and throws on all ranks.
void load_items(const Communicator& ranks, const LoadOrders& orders, Inventory& inventory,
                BlockReader& reader);

}  // namespace weft::detail
