#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/command.hpp"
#include "common/json.hpp"

namespace weft::app {

/// What checking one path has shown.
struct Findings {
  std::vector<std::string> faults = {};
  std::vector<std::string> unchecked = {};
  std::string summary = "whole";  ///< If there are neither.
  Json details = Json::object();
};

/// Checks each path, prints its verdict, and returns the exit status. `check` may also throw a
/// `damaged` or an `input` Error. Collective.
ExitStatus verify_each(const Communicator& ranks, const Arguments& paths, bool wants_json,
                       const std::function<Findings(const std::string&)>& check);

}  // namespace weft::app
