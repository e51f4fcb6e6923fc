#pragma once

#include "weft/data/detail/walks/graph.hpp"
#include "weft/data/walks.hpp"

namespace weft::detail {

/// The edges of all the files, which are read once each and so may be pipes. There is at least one.
/// Local, within `Heartbeat::run`.
EdgeList read_edge_lists(Heartbeat& heartbeat, const std::vector<std::filesystem::path>& paths,
                         const WalkOptions& options, std::vector<std::string>& warnings);

}  // namespace weft::detail
