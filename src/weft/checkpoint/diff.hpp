#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "weft/checkpoint/reader.hpp"

namespace weft {

struct DiffOptions {
  bool show_progress = false;  ///< As a Progress, from rank 0.
};

struct Difference {
  std::string key;
  std::string how;  ///< Such as "3 of 40 elements differ, first at [1, 2], by up to 0.5".

  /// False for a key that Weft cannot read, and that may well be equal. `how` says why.
  bool was_compared = true;
};

/// Compares two checkpoints by the bits of their global values, whatever their sharding.
/// Collective: the ranks share the work, and all get the result, sorted by key.
std::vector<Difference> diff_checkpoints(const Communicator& ranks,
                                         const std::filesystem::path& first,
                                         const std::filesystem::path& second,
                                         const DiffOptions& options = {});

}  // namespace weft
