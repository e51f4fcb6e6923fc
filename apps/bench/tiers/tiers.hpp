#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "bench/checkpoint/checkpoint.hpp"
#include "bench/tiers/groups.hpp"

namespace weft::app {

struct TiersWorkload {
  CheckpointWorkload matrices;  ///< Its folder is the shared one, and its rounds are everyone's.
  std::filesystem::path local;  ///< Empty, and this rank's own.
  FailureGroups groups;
  std::int64_t rows = 0;  ///< Of the table.
  std::int64_t dim = 0;
};

struct TiersTimes {
  std::map<std::string, std::vector<double>> seconds;  ///< By the name of the task, for each round.
  std::map<std::string, std::vector<double>> bytes;    ///< Of the table's checkpoints, likewise.
  std::int64_t wrong = 0;
};

/// Collective.
TiersTimes time_tiers(const Communicator& ranks, const TiersWorkload& workload);

}  // namespace weft::app
