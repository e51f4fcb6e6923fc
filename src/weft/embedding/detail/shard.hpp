#pragma once

#include <cstdint>
#include <optional>

#include "weft/comm/communicator.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/views.hpp"

namespace weft::detail {

/// Row i of a table is row i / ranks of rank i % ranks.
struct RemainderPartition {
  std::int64_t rows;
  std::int64_t ranks;

  /// How many of the first `count` rows `rank` owns.
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t owned_before(std::int64_t count,
                                                           std::int64_t rank) const {
    return (count + ranks - 1 - rank) / ranks;
  }

  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t local_size(std::int64_t rank) const {
    return owned_before(rows, rank);
  }
};

/// One rank's part of a table.
struct Shard {
  Communicator shards;
  std::optional<Communicator> replicas;  ///< Absent when there is only one copy.
  Space space;
  RemainderPartition partition;
  int dim;
  Vector<float> weights = {};
  Vector<float> squares = {};

  [[nodiscard]] std::int64_t row_bytes() const { return dim * std::int64_t{sizeof(float)}; }

  /// Collective over all ranks of the table.
  void take_largest(std::span<std::int32_t> values) const {
    shards.all_reduce(values, Reduction::max);
    if (replicas) replicas->all_reduce(values, Reduction::max);
  }

  /// `Communicator::together` over all ranks of the table.
  template <class Work>
  void together(Work work) const {
    tell_replicas([&] { shards.together(work); });
  }

  /// `Communicator::require_same` over all ranks of the table.
  void require_same(const std::string& options) const {
    tell_replicas([&] { shards.require_same("table", options); });
    if (replicas) replicas->require_same("table", options);
  }

 private:
  /// Runs a collective over the shards, and spreads its Error to the other replicas.
  template <class Collective>
  void tell_replicas(Collective collective) const {
    if (!replicas) return collective();
    replicas->together(collective);
  }
};

}  // namespace weft::detail
