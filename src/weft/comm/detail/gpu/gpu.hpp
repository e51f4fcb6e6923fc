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

/// Makes it this thread's device.
std::optional<Gpu> use_gpu(int index);

}  // namespace weft::detail
