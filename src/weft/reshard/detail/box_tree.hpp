#pragma once

#include <span>
#include <vector>

#include "weft/state/detail/boxes.hpp"

namespace weft::detail {

/// Finds those of many boxes that meet another, in about logarithmic time for each one found.
class BoxTree {
 public:
  /// The boxes must outlive it.
  explicit BoxTree(std::span<const Region> boxes);

  /// Replaces `found` with their indices.
  void find(const Region& query, std::vector<std::size_t>& found) const;

 private:
  void build(std::size_t node, std::span<std::size_t> members);
  void search(std::size_t node, std::span<const std::size_t> members, const Region& query,
              std::vector<std::size_t>& found) const;

  std::span<const Region> boxes_;
  std::vector<std::size_t> order_;  // node n has a span of it, whose halves are nodes 2n+1 and 2n+2
  std::vector<Region> bounds_;      // of each node that is not a leaf
};

}  // namespace weft::detail
