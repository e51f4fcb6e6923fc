#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "weft/comm/detail/patterns/node_map.hpp"

namespace weft::detail {

struct MinMax {
  std::int64_t min;
  std::int64_t max;

  [[nodiscard]] bool differs() const { return min != max; }
};

/// All the ranks that hold some rows: a group of shards, in one or more copies. Calls are
/// collective over all of them.
struct ShardGroups {
  Communicator shards;
  std::optional<Communicator> replicas;      ///< Absent when there is only one copy.
  std::shared_ptr<NodeMap> nodes = nullptr;  ///< Of the shards, for those that use them.

  // These three are local.
  [[nodiscard]] int copies() const { return replicas ? replicas->size() : 1; }
  [[nodiscard]] int own_copy() const { return replicas ? replicas->rank() : 0; }
  [[nodiscard]] bool is_first() const { return shards.rank() == 0 && own_copy() == 0; }

  /// The range of each value over the ranks, for the price of one all-reduce. It also agrees on
  /// `failure`, as `throw_if_any_failed` does, and adds up `sums`. No value may be INT64_MIN.
  template <std::size_t Count>
  [[nodiscard]] std::array<MinMax, Count> min_max(const std::int64_t (&values)[Count],
                                                  const std::exception_ptr& failure,
                                                  std::span<std::int64_t> sums = {}) const {
    std::array<std::int64_t, 2 * Count + 1> largest{};
    for (std::size_t at = 0; at < Count; ++at) {
      largest[2 * at] = -values[at];
      largest[2 * at + 1] = values[at];
    }
    largest.back() = failure ? 1 : 0;
    const auto reduce_over = [&](const Communicator& ranks) {
      ranks.all_reduce(std::span(largest), Reduction::max);
      if (!sums.empty()) ranks.all_reduce(sums, Reduction::sum);
    };
    nodes ? nodes->all_reduce(largest, sums) : reduce_over(shards);
    if (replicas) reduce_over(*replicas);
    if (largest.back() != 0) throw_if_any_failed(failure);
    std::array<MinMax, Count> ranges{};
    for (std::size_t at = 0; at < Count; ++at) ranges[at] = {-largest[2 * at], largest[2 * at + 1]};
    return ranges;
  }

  template <class Work>
  void together(Work work) const {
    over_shards([&] { shards.together(work); });
  }

  void throw_if_any_failed(const std::exception_ptr& failure) const {
    over_shards([&] { shards.throw_if_any_failed(failure); });
  }

  void require_same(std::string_view what, const std::string& value) const {
    over_shards([&] { shards.require_same(what, value); });
    if (replicas) replicas->require_same(what, value);
  }

  /// Runs a collective over the shards, and spreads its Error to the other replicas.
  template <class Collective>
  void over_shards(Collective collective) const {
    if (!replicas) return collective();
    replicas->together(collective);
  }
};

}  // namespace weft::detail
