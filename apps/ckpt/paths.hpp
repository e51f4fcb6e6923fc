#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::app {

inline constexpr const char* path_help =
    "\nA path is a checkpoint of Weft, PyTorch DCP, Megatron, safetensors or torch.save; or a "
    "series, a\nrun or a model in a Hugging Face cache, which stands for its newest.";

/// The checkpoint that a path stands for. Collective.
std::string checkpoint_at(const Communicator& ranks, const std::string& path);

/// The path if it is a series, or else that of its run. Collective.
std::string series_at(const Communicator& ranks, const std::string& path);

/// The `step-N` folders of a series, the oldest first. Local.
std::vector<std::filesystem::path> checkpoints_in(const std::filesystem::path& series);

}  // namespace weft::app
