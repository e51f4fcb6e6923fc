// What a build without CUDA has in its place.

#include "weft/comm/detail/gpu/gpu.hpp"

namespace weft::detail {

std::optional<int> choose_gpu(int /*node_rank*/) {
  return std::nullopt;
}

void check_architecture(std::optional<int> /*index*/, bool /*may_recompile*/, bool /*warns*/) {}

std::optional<Gpu> use_gpu(int /*index*/) {
  return std::nullopt;
}

}  // namespace weft::detail
