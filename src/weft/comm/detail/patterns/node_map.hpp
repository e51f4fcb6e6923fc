#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// How the ranks of a group lie on nodes, which may be of any sizes.
///
/// Each rank has a *proxy* on every node, which speaks to it for all the ranks there. On its own
/// node that is itself. So a rank hears from one rank of each other node.
class NodeMap {
 public:
  /// Collective.
  explicit NodeMap(const Communicator& ranks);

  [[nodiscard]] int nodes() const { return static_cast<int>(proxies_.size()) + 1; }

  /// The ranks of this node, as a group that moves host memory only, and by their numbers.
  [[nodiscard]] const Communicator& node() const { return node_; }
  [[nodiscard]] const std::vector<int>& neighbours() const { return neighbours_; }

  /// On this node.
  [[nodiscard]] int proxy_of(int rank) const { return proxy_of_[static_cast<std::size_t>(rank)]; }

  /// The ranks of other nodes whose proxy this one is, and its own proxies there.
  [[nodiscard]] const std::vector<int>& served() const { return served_; }
  [[nodiscard]] const std::vector<int>& proxies() const { return proxies_; }

  // The rest is collective.

  /// `Communicator::all_to_all` within the node. The other ranks get and give zeros.
  void all_to_all_on_node(std::span<const std::int64_t> sent, std::span<std::int64_t> received);

  /// The same from each proxy to those that it serves, and from each rank to itself.
  void all_to_all_by_proxy(std::span<const std::int64_t> sent, std::span<std::int64_t> received);

  /// Both reductions in place, in one round of messages between nodes.
  void all_reduce(std::span<std::int64_t> largest, std::span<std::int64_t> sums);

 private:
  void exchange_words(std::span<const std::int64_t> sent, std::span<std::int64_t> received);

  Communicator ranks_;
  Communicator node_;
  std::vector<int> neighbours_;
  std::vector<int> proxy_of_;
  std::vector<int> served_;
  std::vector<int> proxies_;

  // Kept, so that calls allocate nothing.
  std::vector<Segment> sent_parts_;
  std::vector<Segment> received_parts_;
  std::vector<std::int64_t> sent_;
  std::vector<std::int64_t> received_;
};

}  // namespace weft::detail
