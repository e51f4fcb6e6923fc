#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "support/ranks.hpp"
#include "weft/comm/detail/group.hpp"
#include "weft/embedding/partition.hpp"

namespace weft::test {

using Numbers = std::vector<std::int64_t>;

/// For as long as it lives, ranks take themselves to be on this many nodes, so that rows travel
/// through shared memory, as messages, or both. `levels` is as WEFT_EXCHANGE_LEVELS, with 0 for
/// auto.
class Nodes {
 public:
  explicit Nodes(int count, int levels = 2) {
    job_.node += world().rank() % count;
    job_.exchange_levels = levels;
  }
  explicit Nodes(Dice& dice) : Nodes(1 + dice.below(world().size()), 2) {
    if (dice.below(2) == 0) job_.exchange_levels = dice.below(2);
  }
  Nodes(const Nodes&) = delete;
  Nodes& operator=(const Nodes&) = delete;
  ~Nodes() {
    job_.node = real_node_;
    job_.exchange_levels = real_levels_;
  }

 private:
  detail::Job& job_ = *detail::group_of(world()).job;
  int real_node_ = job_.node;
  int real_levels_ = job_.exchange_levels;
};

/// By remainder, or by ranges of which some may be empty.
inline Partition random_partition(Dice& dice, std::int64_t rows, int parts) {
  if (dice.below(2) == 0) return Partition::by_remainder(rows, parts);
  std::vector<std::int64_t> bounds{0, rows};
  while (std::ssize(bounds) <= parts)
    bounds.push_back(dice.below(4) == 0 ? bounds.back() : dice.below(rows + 1));
  std::sort(bounds.begin(), bounds.end());
  return Partition::by_range(bounds);
}

}  // namespace weft::test
