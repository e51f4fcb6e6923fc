#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "weft/data/pack.hpp"

namespace weft::detail {

struct TextInput {
  std::filesystem::path path;
  std::int64_t bytes = 0;
  bool is_json_lines = false;
};

struct Inputs {
  bool are_tokens = false;  ///< Then `texts` is empty.
  bool has_pipe = false;
  std::vector<TextInput> texts = {};
  std::string name = {};  ///< For messages.
};

/// Walks the folders among `paths`, leaving out hidden files and `output`. Refuses a missing file
/// at once, not hours into the work. Collective; `warnings` grows on rank 0.
Inputs find_inputs(const Communicator& ranks, const std::vector<std::filesystem::path>& paths,
                   const std::filesystem::path& output, const PackOptions& options,
                   std::vector<std::string>& warnings);

}  // namespace weft::detail
