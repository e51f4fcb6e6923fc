#include "common/comm_options.hpp"

namespace weft::app {

void add_comm_options(Options& options, CommOptions& into) {
  options.custom(
      "backend", "NAME", [&into](const std::string& name) { into.backend = backend_named(name); },
      "mpi or nccl (default: nccl in a CUDA build)");
  options.custom(
      "comm-config", "FILE", [&into](const std::string& path) { into.config = path; },
      "NCCL settings for each group, as JSON");
  options.flag("check", into.check, "report ranks that disagree on a collective; slower");
}

void add_mesh_options(Options& options, MeshOptions& into) {
  options.flag("by-node", into.by_node, "keep each group of the mesh's last axis within a node");
}

}  // namespace weft::app
