#pragma once

#include <filesystem>

#include "weft/checkpoint/reader.hpp"
#include "weft/checkpoint/writer.hpp"

// For a single save or load. Both are collective over `ranks`, which must all see the folder.
namespace weft {

inline void save_checkpoint(const Communicator& ranks, const std::filesystem::path& folder,
                            const State& state) {
  CheckpointWriter(ranks).save(folder, state);
}

inline LoadReport load_checkpoint(const Communicator& ranks, const std::filesystem::path& folder,
                                  State& state, const LoadOptions& options = {}) {
  return CheckpointReader(ranks, folder).load(state, options);
}

}  // namespace weft
