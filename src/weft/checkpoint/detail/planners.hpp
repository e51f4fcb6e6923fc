#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "weft/comm/detail/patterns/sparse_all_to_all.hpp"
#include "weft/state/detail/boxes.hpp"

// No rank sees all the pieces of a checkpoint. Each tensor has a *planner*, chosen by a hash of its
// key, and ranks exchange messages with the planners of their tensors. The steps between exchanges
// are plain functions on messages, which tests can drive for thousands of ranks.
namespace weft::detail {

/// What any rank has, on all of them. Collective.
std::vector<std::string> union_of(const Communicator& ranks, const std::set<std::string>& own);

/// Which of `count` equal ranges of hashes the key falls in.
int share_of(std::string_view key, int count);

/// The planners of a job, spread evenly over its ranks.
class Planners {
 public:
  /// At least `wanted`, if there are that many ranks.
  explicit Planners(int ranks, int wanted = 1);

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int rank_for(std::string_view key) const { return rank_of(share_of(key, count_)); }

  /// Or -1.
  [[nodiscard]] int planner_on(int rank) const;

  /// The first and the last of `shares` ranges of hashes that hold keys of this planner.
  [[nodiscard]] std::pair<int, int> shares_of(int planner, int shares) const;

 private:
  [[nodiscard]] int rank_of(int planner) const {
    return static_cast<int>(std::int64_t{planner} * ranks_ / count_);
  }

  int ranks_;
  int count_;
};

void put_extents(Encoder& out, const Extents& extents);
Extents take_extents(Decoder& in);
void put_region(Encoder& out, const Region& region);
Region take_region(Decoder& in);

}  // namespace weft::detail
