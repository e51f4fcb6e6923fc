#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>
#include "weft/core/error.hpp"

namespace weft::detail {

using Json = nlohmann::json;

struct JsonOptions {
  int max_depth = 16;
  Error::Kind if_broken = Error::Kind::input;    ///< `damaged` for what a program wrote.
  std::vector<std::string>* warnings = nullptr;  ///< Gets one for a name that comes twice.
};

/// Reads what Python's `json` writes too: NaN and Infinity become null, and half a surrogate pair
/// U+FFFD. Errors name `path`.
Json parse_json(std::string_view text, const std::filesystem::path& path,
                const JsonOptions& options);

}  // namespace weft::detail
