#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "train/report/history.hpp"
#include "weft/comm/communicator.hpp"

namespace weft::app {

/// Which checkpoints to keep, as the user gave it.
struct GivenRetention {
  std::optional<std::int64_t> keep_last;
  std::optional<std::int64_t> keep_every;
};

struct Retention {
  int keep_last = 0;
  std::int64_t keep_every = 0;
};

/// An option that is left out never makes a launch of the run keep less than the one before.
/// Collective; `earlier` is rank 0's, and all get the same result.
Retention choose_retention(const Communicator& ranks, const std::filesystem::path& run,
                           const History& earlier, GivenRetention given);

}  // namespace weft::app
