#pragma once

#include "weft/reshard/detail/flat_state.hpp"

// Both are collective.
namespace weft::detail {

/// Adds the recorded settings of all ranks to those that they share.
void add_recorded_settings(const Communicator& ranks, const FlatState& flat,
                           std::map<std::string, std::string>& settings);

/// Warns, on rank 0, of each that some rank has another value for.
void compare_recorded_settings(const Communicator& ranks, const FlatState& flat,
                               const std::map<std::string, std::string>& saved);

}  // namespace weft::detail
