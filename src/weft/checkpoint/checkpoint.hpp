#pragma once

#include <filesystem>

#include "weft/comm/communicator.hpp"
#include "weft/state/state.hpp"

namespace weft {

/// Writes `state` as the checkpoint `folder`, which appears whole or not at all, and replaces an
/// earlier checkpoint of that name. The pieces of each tensor must cover it exactly once.
///
/// Collective over `ranks`, which must all see the folder. On return it is on the disk.
void save_checkpoint(const Communicator& ranks, const std::filesystem::path& folder,
                     const State& state);

/// Fills `state` from a checkpoint, whatever ranks and sharding wrote it. All that is read is
/// checked against its checksum, and what `state` does not name is not read.
///
/// Collective over `ranks`. After an `input` Error, such as a setting that differs, the state is
/// unchanged. After any other, its tensors may be partly loaded.
void load_checkpoint(const Communicator& ranks, const std::filesystem::path& folder, State& state);

}  // namespace weft
