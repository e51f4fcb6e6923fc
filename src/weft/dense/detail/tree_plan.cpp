#include "weft/dense/detail/tree_plan.hpp"

#include "weft/core/detail/arithmetic.hpp"
#include "weft/numeric/detail/dense/tree.hpp"

namespace weft::detail {

TreePlan::TreePlan(std::int64_t count, int ranks, int own_rank)
    : microbatches(count), first_subtrees{0} {
  std::vector<Subtree> of_owner;
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<Subtree> of_rank;
    const std::int64_t end = slice_start(count, rank + 1, ranks);
    for (std::int64_t microbatch = slice_start(count, rank, ranks); microbatch < end;
         ++microbatch) {
      const int merged = push_subtree(of_rank, {microbatch, microbatch + 1}, count);
      if (rank != own_rank) continue;
      own.push_back(microbatch);
      pushes.push_back({merged, static_cast<int>(of_rank.size()) - 1});
      depth = std::max(depth, static_cast<int>(of_rank.size()));
    }
    for (const Subtree& subtree : of_rank) merges.push_back(push_subtree(of_owner, subtree, count));
    first_subtrees.push_back(static_cast<int>(merges.size()));
    most_subtrees = std::max(most_subtrees, subtrees_of(rank));
  }
}

}  // namespace weft::detail
