#pragma once

#include "weft/checkpoint/detail/flat_state.hpp"

// A planner's two steps in a save. No I/O and no communication.
namespace weft::detail {

/// Checks the descriptors on its tensors, and shares out what replicas hold in common. Its answers
/// are pairs of an item's number and a part of its box.
PeerMessages assign_writers(const PeerMessages& descriptors, int ranks, int own_rank);

/// The bytes of its index file, from the writers' accounts of where their pieces go.
std::string index_from(const PeerMessages& placements);

}  // namespace weft::detail
