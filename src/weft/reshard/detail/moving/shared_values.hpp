#pragma once

#include "weft/reshard/detail/flat_state.hpp"

namespace weft::detail {

/// The common values and the settings that any rank has in `from`. Throws on all ranks if two ranks
/// disagree on one, or if some rank's `to` cannot take them. Collective.
SharedValues shared_values_to_move(const Communicator& ranks, const FlatState& from,
                                   const FlatState& to);

}  // namespace weft::detail
