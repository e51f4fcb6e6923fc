#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <tuple>
#include <vector>

namespace weft::detail {

/// The bytes that one planner has given each rank to provide.
class Workloads {
 public:
  /// Ties go to the ranks from `planner_rank` on, so that planners do not all favour the same.
  Workloads(int ranks, int planner_rank)
      : bytes_(static_cast<std::size_t>(ranks)), first_(planner_rank) {}

  void add(int rank, std::int64_t bytes) { bytes_[static_cast<std::size_t>(rank)] += bytes; }

  /// Puts the `count` least busy of the candidates first. `rank_of` gives a candidate's rank.
  template <class T, class RankOf>
  void choose(std::span<T> candidates, std::int64_t count, RankOf rank_of) const {
    std::ranges::partial_sort(candidates, candidates.begin() + count, {}, [&](const T& candidate) {
      const int rank = std::invoke(rank_of, candidate);
      return std::tuple(bytes_[static_cast<std::size_t>(rank)], rank < first_, rank);
    });
  }

 private:
  std::vector<std::int64_t> bytes_;
  int first_;
};

}  // namespace weft::detail
