#pragma once

#include "weft/checkpoint/detail/foreign/listing.hpp"

namespace weft::detail {

/// Whether `path` is a file, or a folder with files of another program's checkpoint and none of
/// Weft's. So one of Weft's that has lost its manifest stays a damaged one.
bool is_foreign(const std::filesystem::path& path);

/// Detects the format, and reads and checks what describes the checkpoint.
Listing list_foreign(const std::filesystem::path& path);

}  // namespace weft::detail
