#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft {

struct WalkOptions {
  std::int64_t walks = 10;   ///< From each node.
  std::int64_t length = 80;  ///< Nodes in a walk, unless it comes to a dead end.

  /// node2vec's bias, each from 1e-9 to 1e9. An edge's weight is divided by `p` if it leads back to
  /// the previous node, and by `q` if it leads to one that the previous node has no edge to. With
  /// both at 1, the walks are DeepWalk's.
  double p = 1;
  double q = 1;

  std::uint64_t seed = 1;  ///< As for `weft train`.

  /// Whether an edge leads only from its first node to its second.
  bool directed = false;

  /// Whether edges have weights, which add up if an edge is repeated. Otherwise it counts once.
  bool weighted = false;

  /// Whether each file starts with the names of its columns, and whether a line that starts with
  /// '#' or '%' is a comment. By default the files tell, and one that does not is an Error.
  std::optional<bool> header = std::nullopt;
  std::optional<bool> comments = std::nullopt;

  /// Those of the two nodes and of any weight, by their names, or by position as "1" or "@1". By
  /// default, those with usual names such as "source" and "target", or else the first ones.
  std::vector<std::string> columns = {};

  /// What lies between fields, such as "," or "tab". By default the first lines tell.
  std::string delimiter = {};

  std::int64_t skip_lines = 0;  ///< At the top of each file.

  // These are as in PackOptions.
  bool overwrite = false;
  bool show_progress = false;
  std::function<bool()> should_stop = nullptr;
};

struct WalkReport {
  /// The folder already held these walks, and was left as it was.
  bool reused = false;

  std::int64_t nodes = 0;
  std::int64_t edges = 0;      ///< Distinct, and with a weight above 0.
  std::int64_t dead_ends = 0;  ///< Nodes that no edge leaves.
  std::int64_t walks = 0;
  std::int64_t tokens = 0;  ///< With the separator after each walk.

  /// How the input was read, where the user may have meant otherwise. On rank 0 only.
  std::vector<std::string> warnings;
};

/// Packs random walks on the graph that the edge lists make up together. `folder` gets a document
/// for each walk and a vocabulary of the nodes' names, and appears whole or not at all. Walk k is a
/// function of the graph, the options and k, whatever the order of the edges.
///
/// Collective. Rank 0 reads the lists, each machine then holds the whole graph once, and the ranks
/// share the walks. The output is the same for any number of them. A call that was stopped or
/// killed leaves its work in a hidden folder, and the same call goes on from there.
WalkReport pack_walks(const Communicator& ranks, const std::vector<std::filesystem::path>& edges,
                      const std::filesystem::path& folder, const WalkOptions& options = {});

}  // namespace weft
