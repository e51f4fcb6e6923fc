#pragma once

#include <optional>
#include <string>

// A build without CUDA links no_gpu.cpp, whose calls give nothing.
namespace weft::detail {

/// A rank's GPU.
struct Gpu {
  int index = 0;  ///< Among those that the process sees.
  std::string name;
  std::string uuid;
};

/// The GPU for the `node_rank`th rank of a node. Throws if there is none to use.
std::optional<int> choose_gpu(int node_rank);

/// Throws unless this build's kernels run on the GPU, or with no index, on some GPU. Kokkos would
/// abort. It warns where they are compiled anew, which `may_recompile` allows.
void check_architecture(std::optional<int> index, bool may_recompile, bool warns);

/// Makes it this thread's device.
std::optional<Gpu> use_gpu(int index);

}  // namespace weft::detail
