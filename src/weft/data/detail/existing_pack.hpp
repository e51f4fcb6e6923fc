#pragma once

#include <optional>
#include <string>

#include "weft/data/detail/formats/pack_manifest.hpp"
#include "weft/data/detail/text_sources.hpp"
#include "weft/data/pack.hpp"

namespace weft::detail {

/// With neither member, there is nothing in the way.
struct ExistingPack {
  std::optional<PackManifest> reusable = std::nullopt;
  std::optional<std::string> reason_to_replace = std::nullopt;
};

/// Looks at what `folder` holds. Throws if that can neither stay as it is nor be replaced.
ExistingPack examine_folder(const std::filesystem::path& folder, TextSources sources,
                            const PackOptions& options, const std::function<void()>& heartbeat);

}  // namespace weft::detail
