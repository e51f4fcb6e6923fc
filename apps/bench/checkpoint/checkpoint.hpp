#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::app {

/// Square matrices of floats, which the ranks share out by rows.
struct CheckpointWorkload {
  std::filesystem::path folder;  ///< Empty, and the benchmark's own.
  std::int64_t tensors = 0;
  std::int64_t side = 0;
  int rounds = 1;
};

/// The side with which so many matrices take about `bytes`.
std::int64_t side_for(std::int64_t bytes, std::int64_t tensors);

struct CheckpointTimes {
  std::map<std::string, std::vector<double>> seconds;  ///< By the name of the task, for each round.
  std::int64_t extra_bytes =
      0;  ///< The most that a rank's memory grew in a synchronous save or load.
  std::int64_t wrong = 0;
};

/// Collective.
CheckpointTimes time_checkpoints(const Communicator& ranks, const CheckpointWorkload& workload);

}  // namespace weft::app
