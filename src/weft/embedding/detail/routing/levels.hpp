#pragma once

#include <vector>

#include "weft/comm/detail/patterns/shard_groups.hpp"
#include "weft/embedding/detail/routing/keys.hpp"
#include "weft/mesh/cost.hpp"

namespace weft::detail {

/// What a transfer of rows costs a rank, in the alpha-beta model. Each `alpha` is for one message.
struct ExchangeCosts {
  Link on_node;
  Link between_nodes;
  double ranks;
  double nodes;

  /// For a rank with `bytes` for other nodes, of which `share` is left after its node has merged
  /// them. The second level takes them all through the node's memory, and then what is left.
  [[nodiscard]] int cheaper_levels(double bytes, double share) const {
    const double remote_ranks = ranks - ranks / nodes;
    const double one = remote_ranks * between_nodes.alpha + bytes * between_nodes.beta;
    const double two = (nodes - 1) * between_nodes.alpha + share * bytes * between_nodes.beta +
                       (1 + share) * bytes * on_node.beta;
    return two < one ? 2 : 1;
  }
};

/// Chooses, for each plan, whether requests go straight to their owners or first to the owners'
/// proxies. All ranks choose alike, since they see the same figures. Calls are local.
class Levels {
 public:
  /// Collective. Where there is a choice, it times a few small exchanges.
  Levels(const Space& space, const ShardGroups& groups);

  /// For the next plan. Only two levels show how much a node can merge, so now and then it tries
  /// them anew.
  int choose();

  /// Whether any copy of the shards has a choice to make.
  [[nodiscard]] bool needs_figures() const { return needs_figures_; }

  /// What all ranks together had for other nodes in a plan of two levels, before and after merging.
  void observe(std::int64_t bytes, std::int64_t merged_bytes);

  /// With two levels, slots are in the order of the owners' proxies.
  [[nodiscard]] KeyLayout layout(int levels, int row_bits) const;
  [[nodiscard]] int owner_of_slot(int levels, std::size_t slot) const {
    return levels == 2 ? owners_[slot] : static_cast<int>(slot);
  }

 private:
  int fixed_ = 1;  // or 0
  int cheaper_ = 2;
  std::int64_t plans_ = 0;
  bool needs_figures_;
  int ranks_;
  int copies_;
  ExchangeCosts costs_{};
  std::vector<std::int32_t> owners_;
  Vector<std::int32_t> slots_then_owners_;
};

}  // namespace weft::detail
