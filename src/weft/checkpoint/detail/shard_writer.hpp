#pragma once

#include <filesystem>

#include "weft/checkpoint/detail/formats/index.hpp"
#include "weft/comm/communicator.hpp"
#include "weft/state/detail/contents.hpp"

namespace weft::detail {

/// Writes and syncs this rank's files in `folder`, and returns their index. Collective.
CheckpointIndex write_shards(const Communicator& ranks, const std::filesystem::path& folder,
                             const Contents& contents);

}  // namespace weft::detail
