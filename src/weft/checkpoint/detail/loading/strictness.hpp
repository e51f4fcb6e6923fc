#pragma once

#include <string>

#include "weft/checkpoint/detail/loading/load_planner.hpp"

// What a load checks before it changes anything.
namespace weft::detail {

/// Throws if a setting differs, or a variable cannot hold its saved value. Local.
void check_shared_values(const std::string& folder, const SharedValues& saved,
                         const FlatState& flat);

/// Says why, if a key that is required is one that Weft cannot read. Local.
void check_left_out(const std::string& folder, const std::map<std::string, std::string>& left_out,
                    const LoadPlan& plan, const LoadOptions& options);

/// Joins what the planners found with the common keys that only one side has, and warns or throws
/// as `options` say. Collective.
LoadReport check_keys(const Communicator& ranks, const std::string& folder, LoadPlan& plan,
                      const SharedValues& saved, const FlatState& flat, const LoadOptions& options);

}  // namespace weft::detail
