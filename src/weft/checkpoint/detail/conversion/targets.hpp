#pragma once

#include "weft/checkpoint/detail/conversion/share.hpp"

// Each writes and syncs all the files of a checkpoint in an empty folder. Collective.
namespace weft::detail {

void write_as_weft(Share& share, const std::filesystem::path& folder);
void write_as_hf(Share& share, const std::filesystem::path& folder, const std::string& stem,
                 std::int64_t max_shard_bytes);
void write_as_dcp(Share& share, const std::filesystem::path& folder);

}  // namespace weft::detail
