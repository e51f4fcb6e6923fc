#pragma once

#include <filesystem>
#include <string_view>

#include "weft/core/detail/fail.hpp"

// Why a file cannot be read. Each verdict has its own kind of Error, and its own remedy. A sound
// file of the wrong sort is plain `bad_input`.
namespace weft::detail {

/// Its bytes are provably wrong.
[[noreturn]] inline void file_is_damaged(const std::filesystem::path& path,
                                         std::string_view reason) {
  damaged("'{}' is damaged: {}; copy it again, or make it anew", path.string(), reason);
}

/// It uses a version or a feature that Weft lacks, or is past a limit.
[[noreturn]] inline void file_is_unsupported(const std::filesystem::path& path,
                                             std::string_view reason) {
  bad_input("'{}' may be sound, but Weft does not support it: {}", path.string(), reason);
}

/// Something else changed it meanwhile, so what was read proves nothing.
[[noreturn]] inline void file_has_changed(const std::filesystem::path& path, std::string_view how) {
  fail(Error::Kind::io, "'{}' {} while it was being read; run the command again once it is at rest",
       path.string(), how);
}

}  // namespace weft::detail
