#pragma once

#include "weft/data/pack.hpp"

namespace weft::detail {

/// `pack_text` in one process. It calls `heartbeat`, which may throw, every few megabytes.
PackReport pack_locally(const std::vector<std::filesystem::path>& inputs,
                        const std::filesystem::path& folder, const PackOptions& options,
                        const std::function<void()>& heartbeat);

}  // namespace weft::detail
