#pragma once

#include <span>
#include <string>

#include "weft/state/detail/contents.hpp"

namespace weft::detail {

/// All of a safetensors file that comes before the data, for non-empty pieces of distinct tensors
/// stored in this order. It gives their offsets as PyTorch's HuggingFaceStorageReader wants them.
std::string safetensors_header(std::span<const Piece* const> pieces);

}  // namespace weft::detail
