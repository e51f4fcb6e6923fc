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
/// through shared memory, as messages, or both.
class Nodes {
 public:
  explicit Nodes(int count) { node_ += world().rank() % count; }
  Nodes(const Nodes&) = delete;
  Nodes& operator=(const Nodes&) = delete;
  ~Nodes() { node_ = real_; }

 private:
  int& node_ = detail::group_of(world()).job->node;
  int real_ = node_;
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
