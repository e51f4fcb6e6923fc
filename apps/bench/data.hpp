#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::app {

struct DataWorkload {
  std::int64_t tokens = std::int64_t{1} << 28U;
  std::int64_t block_size = 2049;
  std::int64_t batch = 32;  ///< On each rank.
  std::int64_t rounds = 7;
};

/// Writes LITPKDS files of random `u16` ids, 1024 blocks to a file. Collective.
void write_random_chunks(const Communicator& ranks, const std::filesystem::path& folder,
                         const DataWorkload& workload);

/// Tokens a second on a rank, by the name of the task, for each round. Collective.
std::map<std::string, std::vector<double>> time_loading(const Communicator& ranks,
                                                        const std::filesystem::path& folder,
                                                        const DataWorkload& workload);

}  // namespace weft::app
