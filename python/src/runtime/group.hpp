#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::python {

/// A Communicator that lives as long as the Runtime, since ranks must close them in one order.
struct Group {
  std::optional<Communicator> communicator;
  std::string name;
  int rank = 0;
  std::vector<std::int64_t> job_ranks;  ///< Of its members.
  std::int64_t id = 0;                  ///< The same on all members, and unique on each.
  std::atomic<std::int64_t> calls = 0;  ///< The collective ones that this rank has begun.

  const Communicator& operator*() const { return communicator.value(); }
  const Communicator* operator->() const { return &communicator.value(); }
};

/// Collective over `ranks` the first time.
Group& group_for(const Communicator& ranks);

/// In the order that they were made.
std::vector<Group*>& all_groups();

}  // namespace weft::python
