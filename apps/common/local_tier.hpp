#pragma once

#include <filesystem>
#include <optional>

#include "common/options.hpp"

namespace weft::app {

/// Adds --local-dir. If it is left out, so is `folder`, and the library reads WEFT_LOCAL_DIR.
void add_local_dir_option(Options& options, std::optional<std::filesystem::path>& folder,
                          const std::string& help);

/// Whether that option, or else the variable, names a folder on some rank. Collective.
bool has_local_dir(const Communicator& ranks, const std::optional<std::filesystem::path>& folder);

/// Whether nodes may hold checkpoints of this series that its own folder lacks. Local.
bool may_have_local_checkpoints(const std::filesystem::path& series);

}  // namespace weft::app
