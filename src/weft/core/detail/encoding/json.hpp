#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

namespace weft::detail {

using Json = nlohmann::json;

/// Bad syntax or deep nesting is an `input` Error that names `path`.
Json parse_json(std::string_view text, const std::filesystem::path& path, int max_depth);

/// The same for what a program wrote, where a fault is a `damaged` Error.
Json parse_stored_json(std::string_view text, const std::filesystem::path& path, int max_depth);

}  // namespace weft::detail
