#pragma once

#include "weft/checkpoint/detail/reading/open_checkpoint.hpp"
#include "weft/checkpoint/detail/tiers/local_tier.hpp"

namespace weft::detail {

using LoadCheckpoint = std::function<LoadReport(OpenCheckpoint&)>;

/// Tries the checkpoints of both tiers from the newest back, and returns the step and the report of
/// the first that loads. `local` may be null. No save may be under way. Collective.
std::optional<std::pair<std::int64_t, LoadReport>> restore_newest(const Communicator& ranks,
                                                                  SeriesFolder& shared,
                                                                  LocalTier* local,
                                                                  const LoadCheckpoint& load);

}  // namespace weft::detail
