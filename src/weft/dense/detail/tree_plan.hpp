#pragma once

#include <cstdint>
#include <vector>

namespace weft::detail {

/// Who sums which subtrees of a step; see numeric/detail/dense/tree.hpp. Each rank sums its run of
/// microbatches on a stack, into the whole subtrees that the run covers. The owner of an element
/// then pushes the subtrees of all ranks, in order, on a stack of its own.
struct TreePlan {
  /// What becomes of one of this rank's microbatches.
  struct Push {
    int merges;
    int place;  ///< Of the result on the stack, from the bottom.
  };

  TreePlan() = default;
  TreePlan(std::int64_t count, int ranks, int own_rank);

  [[nodiscard]] int subtrees_of(int rank) const {
    const auto at = static_cast<std::size_t>(rank);
    return first_subtrees[at + 1] - first_subtrees[at];
  }

  std::int64_t microbatches = 0;
  std::vector<std::int64_t> own;  ///< This rank's microbatches.
  std::vector<Push> pushes;       ///< For each of those.
  int depth = 1;                  ///< The most sums that this rank's stack holds, and at least 1.

  std::vector<int> first_subtrees;  ///< Of each rank, and then their number.
  std::vector<int> merges;          ///< That an owner makes after each subtree.
  int most_subtrees = 0;            ///< Of any rank.
};

}  // namespace weft::detail
