#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "support/tokens.hpp"

// The datasets that data/*.json speak of.
namespace weft::test {

using Json = nlohmann::json;

Json recorded(const std::string& name);

/// Writes a set of sets.json as its record says, checking the number of files after each array.
std::vector<fs::path> build_set(const std::string& name, const fs::path& folder);

/// The tokens of a block, by its number in orders.json.
Ids block_of_set(const std::string& name, std::int64_t block_size, std::int64_t block);

}  // namespace weft::test
