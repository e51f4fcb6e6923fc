#pragma once

#include <map>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::app {

struct DenseWorkload {
  std::int64_t bytes = 64 << 20;  ///< Of f32 gradients, and of a rank's share of the matrix.
  std::int64_t tensors = 50;
  std::int64_t microbatches = 0;   ///< For the sums; 0 for 4 on each rank.
  std::int64_t values = 16 << 20;  ///< Doubles, over all ranks.
  std::int64_t bucket_bytes = 0;
  std::int64_t rounds = 9;
};

struct DenseTimes {
  std::map<std::string, std::vector<double>> seconds;  ///< By the name of the task, for each round.
  std::int64_t microbatches = 0;
  // Of the tree sum: the mean over the ranks, and the most on any.
  std::int64_t mean_sent_bytes = 0;
  std::int64_t most_sent_bytes = 0;
  std::int64_t most_memory_bytes = 0;
  std::int64_t wrong = 0;
};

/// Collective. Each task and its baseline take turns.
DenseTimes time_dense(const Communicator& ranks, const DenseWorkload& workload);

}  // namespace weft::app
