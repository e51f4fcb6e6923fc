#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::app {

struct ExchangeWorkload {
  std::int64_t rows = 4'000'000;
  std::int64_t dim = 128;
  std::int64_t ids = 65'536;  ///< On each rank, and new in each round.
  std::int64_t bag_size = 16;
  double zipf = 0;  ///< The exponent; 0 for uniform ids.
  std::int64_t rounds = 21;
};

struct ExchangeTimes {
  std::map<std::string, std::vector<double>> seconds;  ///< By the name of the task, for each round.
  std::int64_t allocations = 0;                        ///< Of Views, in all timed rounds.
  std::int64_t extra_bytes = 0;                        ///< Of a rank's buffers, at most.
  std::int64_t wrong = 0;
};

/// Collective. Every time includes its planning.
ExchangeTimes time_exchanges(const Communicator& ranks, const ExchangeWorkload& workload);

}  // namespace weft::app
