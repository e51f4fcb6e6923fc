#pragma once

#include "weft/checkpoint/detail/conversion/conversion.hpp"

namespace weft::detail {

/// For a first launch. The other formats have files for each share, and so one share for each rank.
int shares_for_hf(int ranks, std::int64_t bytes);

// Each writes and syncs all the files of a checkpoint. Collective.
void write_as_weft(Conversion& conversion);
void write_as_hf(Conversion& conversion, const std::string& stem, std::int64_t max_shard_bytes);
void write_as_dcp(Conversion& conversion);

}  // namespace weft::detail
