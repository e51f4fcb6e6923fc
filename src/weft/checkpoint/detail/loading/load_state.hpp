#pragma once

#include "weft/checkpoint/detail/reading/open_checkpoint.hpp"

namespace weft::detail {

/// `CheckpointReader::load`. Collective.
LoadReport load_state(OpenCheckpoint& checkpoint, State& state, const LoadOptions& options);

}  // namespace weft::detail
