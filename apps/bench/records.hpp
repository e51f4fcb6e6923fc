#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::app {

struct RecordWorkload {
  std::int64_t records = 0;
  std::int64_t batch = 0;  ///< On each rank.
  std::int64_t rounds = 0;
  bool has_lists = false;  ///< Of 0 to 8 keys, beside two keys and a float.
};

/// Packs a CSV file of random ratings in `folder`, and serves them. Returns records a second, by
/// the name of the task, for each round: over all ranks for "pack", and else on one. Collective.
std::map<std::string, std::vector<double>> time_records(const Communicator& ranks,
                                                        const std::filesystem::path& folder,
                                                        const RecordWorkload& workload);

}  // namespace weft::app
