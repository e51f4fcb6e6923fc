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

struct SearchResult {
  std::vector<Neighborhood> found;
  std::vector<std::string> unknown;
  std::vector<std::string> warnings;
};

/// The `count` nearest words to each query, nearest first, in two passes over the file. A query
/// that is not in it as typed is tried in lower case.
SearchResult find_neighbors(const std::filesystem::path& vectors,
                            const std::vector<std::string>& queries, std::int64_t count);

}  // namespace weft::app
