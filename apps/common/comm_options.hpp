#pragma once

#include "common/options.hpp"
#include "weft/mesh/mesh.hpp"

namespace weft::app {

/// Adds --backend, --comm-config and --check.
void add_comm_options(Options& options, CommOptions& into);

/// Adds --by-node.
void add_mesh_options(Options& options, MeshOptions& into);

}  // namespace weft::app
