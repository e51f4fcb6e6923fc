#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/comm/detail/patterns/node_memory.hpp"

// A graph in compressed sparse rows. An *arc* is an edge in one direction. Nodes are numbered in
// the order of their names' bytes, so nothing depends on the order in which the edges were listed.
namespace weft::detail {

/// Edges as they were listed.
struct EdgeList {
  struct Edge {
    std::uint32_t source;
    std::uint32_t target;
  };

  std::vector<std::string> names;  ///< Distinct, in any order.
  std::deque<Edge> edges;
  std::deque<double> weights;  ///< Empty, or one above 0 for each edge.
};

struct SparseRows {
  std::vector<std::size_t> offsets;    ///< Of each node's first arc, and of the end.
  std::vector<std::uint32_t> targets;  ///< Ascending within a node.

  /// Empty if the edges have no weights. Otherwise the running sums of each node's, which are
  /// scaled to whole numbers above 0.
  std::vector<std::uint64_t> weight_sums;
};

/// The same arrays, wherever they lie.
struct GraphView {
  std::span<const std::size_t> offsets;
  std::span<const std::uint32_t> targets;
  std::span<const std::uint64_t> weight_sums;

  [[nodiscard]] std::size_t nodes() const { return offsets.size() - 1; }
};

struct NamedGraph {
  SparseRows rows;
  std::vector<std::string> names;
  std::int64_t edges = 0;
  std::int64_t dead_ends = 0;
  std::string checksum;  ///< Of the rows and the names.
};

/// Merges repeated edges. Local, within `Heartbeat::run`.
NamedGraph build_graph(Heartbeat& heartbeat, EdgeList list, bool directed,
                       std::vector<std::string>& warnings);

/// Rank 0's rows, on every rank. Those that can share memory have one copy between them.
class SharedGraph {
 public:
  /// Collective.
  SharedGraph(const Communicator& ranks, SparseRows rows);

  [[nodiscard]] const GraphView& view() const { return view_; }

 private:
  template <class T>
  std::span<const T> share(const Communicator& ranks, std::vector<T> values);

  std::deque<NodeMemory> memory_;
  GraphView view_;
};

}  // namespace weft::detail
