#pragma once

#include <string>

#include "weft/comm/communicator.hpp"

namespace weft::app {

inline constexpr const char* path_help =
    "\nA path is a checkpoint of Weft, PyTorch DCP, Megatron, safetensors or torch.save; or a "
    "series, a\nrun or a model in a Hugging Face cache, which stands for its newest.";

/// The checkpoint that a path stands for. Collective.
std::string checkpoint_at(const Communicator& ranks, const std::string& path);

}  // namespace weft::app
