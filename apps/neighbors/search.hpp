#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace weft::app {

struct Neighbor {
  std::string word;
  double similarity = 0;  ///< The cosine.
};

struct Neighborhood {
  std::string word;  ///< As the file spells it.
  std::vector<Neighbor> nearest;
};

/// The `count` nearest words to each query, nearest first, in two passes over the file. A query
/// that is not in it as typed is tried as the `words` tokenizer would spell it.
std::vector<Neighborhood> find_neighbors(const std::filesystem::path& vectors,
                                         const std::vector<std::string>& queries,
                                         std::int64_t count);

}  // namespace weft::app
