#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::app {

struct ConfigEntry {
  std::string name;  ///< In lower case, with '-' for '_'.
  std::string value;
  int line = 0;
};

/// Reads lines of the form `name = value`. A '#' starts a comment only at the start of a line or
/// after a blank, and a value may be quoted. (Boost's reader would cut a path at any '#'.)
std::vector<ConfigEntry> parse_config(std::string_view text, const std::string& path);

/// Of ASCII letters only.
std::string lower_case(std::string_view text);

}  // namespace weft::app
