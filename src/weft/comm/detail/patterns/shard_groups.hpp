#pragma once

#include <optional>
#include <span>
#include <string>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// All the ranks that hold some rows: a group of shards, in one or more copies. Calls are
/// collective over all of them.
struct ShardGroups {
  Communicator shards;
  std::optional<Communicator> replicas;  ///< Absent when there is only one copy.

  void all_reduce_max(std::span<std::int64_t> values) const {
    shards.all_reduce(values, Reduction::max);
    if (replicas) replicas->all_reduce(values, Reduction::max);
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

 private:
  /// Runs a collective over the shards, and spreads its Error to the other replicas.
  template <class Collective>
  void over_shards(Collective collective) const {
    if (!replicas) return collective();
    replicas->together(collective);
  }
};

}  // namespace weft::detail
