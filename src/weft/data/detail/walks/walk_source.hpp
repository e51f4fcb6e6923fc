#pragma once

#include "weft/data/detail/packing/source.hpp"
#include "weft/data/detail/walks/graph.hpp"
#include "weft/data/walks.hpp"

namespace weft::detail {

/// The walks on rank 0's `graph`, which the manifest calls `name`. Collective. It keeps its
/// arguments.
std::unique_ptr<PackSource> walk_source(Heartbeat& heartbeat, NamedGraph graph, std::string name,
                                        const WalkOptions& options);

}  // namespace weft::detail
