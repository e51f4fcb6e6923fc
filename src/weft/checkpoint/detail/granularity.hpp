#pragma once

#include <algorithm>
#include <cstdint>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/reshard/detail/planners.hpp"

namespace weft::detail {

/// The sizes that saving and loading work in. Tests lower them, alike on all ranks, to reach with a
/// few bytes and ranks what otherwise takes many.
struct Granularity {
  std::int64_t block_bytes = 256 << 10;  ///< Under one checksum. A multiple of 16.
  std::int64_t chunk_bytes = 1 << 20;    ///< Read and passed on at a time, while in the cache.
  std::int64_t share_bytes = 4 << 20;    ///< The least that is worth giving to another replica.
  std::int64_t ranks_per_planner = 64;
  std::int64_t batch_bytes = 2 << 20;  ///< Of read tasks, which a planner holds before it sends.
};

inline Granularity& granularity() {
  static Granularity sizes;
  return sizes;
}

/// A load needs one for each index file.
inline Planners planners_for(int ranks, int at_least = 1) {
  const auto wanted = static_cast<int>(divide_up(ranks, granularity().ranks_per_planner));
  return {ranks, std::max(wanted, at_least)};
}

}  // namespace weft::detail
