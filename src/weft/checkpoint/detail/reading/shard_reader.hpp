#pragma once

#include <filesystem>

#include "weft/checkpoint/detail/formats/manifest.hpp"
#include "weft/checkpoint/detail/reading/block_reader.hpp"
#include "weft/core/detail/io/file.hpp"

namespace weft::detail {

/// Reads the blocks of Weft's own format, and verifies each.
class ShardReader final : public BlockReader {
 public:
  struct OpenFile {
    File file;
    std::string header;
  };

  ShardReader(std::filesystem::path folder, const Manifest& manifest, std::size_t most_open)
      : BlockReader(manifest.block_bytes),
        folder_(std::move(folder)),
        manifest_(manifest),
        most_open_(most_open) {}

  /// Checks the file's size and header. `contents` is for messages.
  OpenFile open(const std::string& name, const std::string& contents);

  void open_for(const ReadTask& task) override;
  void read(const ReadTask& task, std::int64_t block, std::byte* target) override;

 private:
  std::filesystem::path folder_;
  const Manifest& manifest_;
  std::size_t most_open_;
  std::map<FileId, OpenFile> open_;
  std::size_t header_bytes_ = 0;
};

}  // namespace weft::detail
