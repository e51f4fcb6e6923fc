#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

// No rank sees all the pieces of a state. Each tensor has a *planner*, chosen by a hash of its
// key, and ranks exchange messages with the planners of their tensors. The steps between exchanges
// are plain functions on messages, which tests can drive for thousands of ranks.
namespace weft::detail {

/// Which of `count` equal ranges of hashes the key falls in. Stored formats rely on it.
int share_of(std::string_view key, int count);

/// The planners of a job, spread evenly over its ranks.
class Planners {
 public:
  /// As many as are `wanted`, if there are that many ranks.
  Planners(int ranks, int wanted);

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

}  // namespace weft::detail
