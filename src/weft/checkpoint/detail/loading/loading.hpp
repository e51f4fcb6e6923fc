#pragma once

#include "weft/checkpoint/detail/loading/load_planner.hpp"
#include "weft/checkpoint/detail/loading/unpacker.hpp"
#include "weft/checkpoint/detail/reading/block_reader.hpp"

namespace weft::detail {

/// Carries out the planners' instructions. Collective, and throws on all ranks.
LossesByKey load_items(const Communicator& ranks, const LoadInstructions& instructions,
                       FlatState& flat, BlockReader& reader);

}  // namespace weft::detail
