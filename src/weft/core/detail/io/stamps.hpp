#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "weft/core/detail/io/file.hpp"

namespace weft::detail {

/// What differs once a file has been written to or replaced.
struct Stamp {
  std::uint64_t inode = 0;
  std::int64_t bytes = 0;
  std::int64_t nanoseconds = 0;  ///< Of the last change.

  bool operator==(const Stamp&) const = default;
};

Stamp stamp_of(const File& file);

/// Nothing if it is absent.
std::optional<Stamp> stamp_at(const std::filesystem::path& path);

/// Notices that inputs change while they are read. Local.
class InputWatch {
 public:
  /// Before it is read. A folder counts as the same whatever it holds, and a pipe always does.
  void add(const std::filesystem::path& path);

  /// Throws an `io` Error for the first that has changed.
  void check() const;

 private:
  std::vector<std::pair<std::filesystem::path, Stamp>> stamps_;
};

}  // namespace weft::detail
