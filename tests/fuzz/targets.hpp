#pragma once

#include <functional>
#include <string>
#include <vector>

namespace weft::test {

/// A parser, with the code that uses what it finds.
struct FuzzTarget {
  std::string name;
  std::function<void(std::string_view)> parse;  ///< May throw an Error, and nothing else.
  std::vector<std::string> seeds;               ///< Which it accepts.
};

std::vector<FuzzTarget> fuzz_targets();

/// Those of them that read tables, edge lists and records. They need a `world` of one rank.
std::vector<FuzzTarget> table_fuzz_targets();

}  // namespace weft::test
