#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "weft/checkpoint/detail/formats/index.hpp"
#include "weft/state/detail/contents.hpp"

// What is checked before a byte is written or loaded. No I/O and no communication.
namespace weft::detail {

/// Checks one rank's description on its own.
void check_contents(const Contents& contents);

/// The index of what one rank would save, without the places in files.
CheckpointIndex outline_of(const Contents& contents);

/// Joins every rank's serialised index, and checks that they describe one whole checkpoint.
CheckpointIndex merge_indexes(std::span<const std::string> of_ranks);

/// Checks that the checkpoint has all that `contents` asks for, under the same settings.
void check_request(const std::filesystem::path& folder, const CheckpointIndex& index,
                   const Contents& contents);

}  // namespace weft::detail
