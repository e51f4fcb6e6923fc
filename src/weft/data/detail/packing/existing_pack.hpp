#pragma once

#include <string>

#include "weft/data/detail/packing/source.hpp"

namespace weft::detail {

/// With neither member set, there is nothing in the way.
struct ExistingPack {
  bool is_reusable = false;
  std::string reason_to_replace = {};
};

/// Looks at what `folder` holds. Throws if that can neither stay as it is nor be replaced.
/// Collective.
ExistingPack examine_folder(Heartbeat& heartbeat, const std::filesystem::path& folder,
                            PackSource& source, const PackOptions& options);

/// Throws unless `folder` may be replaced by the pack `fresh`, whatever has come there meanwhile.
void require_replaceable_by(const std::filesystem::path& folder, const PackManifest& fresh,
                            bool overwrite);

}  // namespace weft::detail
