#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "weft/checkpoint/detail/formats/manifest.hpp"
#include "weft/checkpoint/detail/read_task.hpp"
#include "weft/core/detail/file.hpp"

namespace weft::detail {

/// Reads and verifies the blocks of stored pieces. It keeps one file open.
class BlockReader {
 public:
  BlockReader(std::filesystem::path folder, const Manifest& manifest)
      : folder_(std::move(folder)), manifest_(manifest) {}

  /// Opens a file, checks its size, and returns its verified header. `contents` is for messages.
  const std::string& open(const std::string& name, const std::string& contents);

  /// Opens the file of the task's piece, unless it is open.
  void open_for(const ReadTask& task);

  /// The task's elements in a block.
  [[nodiscard]] Run run_of(const ReadTask& task, std::int64_t block) const;

  void read(const ReadTask& task, std::int64_t block, std::byte* target);

  [[nodiscard]] std::int64_t block_bytes() const { return manifest_.block_bytes; }

  std::int64_t bytes_read = 0;
  std::int64_t files_opened = 0;

 private:
  std::filesystem::path folder_;
  const Manifest& manifest_;
  std::optional<File> file_;
  std::optional<FileId> open_id_;
  std::string header_;
};

}  // namespace weft::detail
