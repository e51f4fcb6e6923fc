#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/core/progress.hpp"

namespace weft::detail {

/// One pass over the input files, with its progress display.
class TextSources {
 public:
  /// Refuses a missing file at once, not hours into the pass. An empty `task` shows no progress.
  /// `heartbeat` is called every few megabytes.
  TextSources(std::vector<std::filesystem::path> paths, const std::string& task,
              std::function<void()> heartbeat);

  [[nodiscard]] std::size_t size() const { return paths_.size(); }
  [[nodiscard]] const std::filesystem::path& path(std::size_t index) const { return paths_[index]; }

  /// False if any is a pipe.
  [[nodiscard]] bool can_be_read_twice() const { return all_are_files_; }

  /// For messages: "'a.txt'", or "'a.txt' and 3 more".
  [[nodiscard]] std::string describe() const;

  /// Passes a file's text to `take` in pieces, and returns the checksum of that text.
  std::string read(std::size_t index, const std::function<void(std::string_view)>& take);

 private:
  std::vector<std::filesystem::path> paths_;
  std::function<void()> heartbeat_;
  bool all_are_files_ = true;
  std::int64_t bytes_done_ = 0;
  std::int64_t pieces_done_ = 0;
  std::optional<Progress> progress_;
};

}  // namespace weft::detail
