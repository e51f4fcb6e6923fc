#pragma once

#include <filesystem>
#include <optional>

#include "weft/checkpoint/detail/reading/block_reader.hpp"
#include "weft/checkpoint/detail/reading/chain.hpp"
#include "weft/core/detail/io/file.hpp"

namespace weft::detail {

/// Reads the blocks of one folder in Weft's own format, and verifies each.
class ShardReader final : public BlockReader {
 public:
  struct OpenFile {
    std::string name;
    std::optional<File> file;  ///< Unless its bytes have been fetched.
    std::string header;
  };

  ShardReader(const Link& link, std::size_t most_open)
      : BlockReader(link.manifest.block_bytes), link_(link), most_open_(most_open) {}

  [[nodiscard]] std::filesystem::path path_of(const std::string& name) const {
    return link_.path / name;
  }

  /// Brings into memory those of the ranges that are on other nodes only, and the headers of their
  /// files. Collective.
  void fetch(const Communicator& ranks, std::vector<FileRange> ranges);

  /// Checks the file's size and header. `contents` is for messages.
  OpenFile open(const std::string& name, const std::string& contents);

  /// Reads and verifies the block that has this number among the file's.
  void read_block(const OpenFile& file, std::int64_t number, std::int64_t position,
                  std::span<std::byte> bytes, std::string_view key);

  void prepare(const Communicator& ranks, std::span<const ReadTask> tasks) override;
  void open_for(const ReadTask& task) override;
  void read(const ReadTask& task, std::int64_t block, std::byte* target) override;
  void read_in_bulk(const ReadTask& task, std::int64_t block, std::byte* target) override;

 private:
  void read_at(const OpenFile& file, std::int64_t position, std::span<std::byte> bytes) const;
  void verify(const OpenFile& file, std::int64_t number, std::int64_t position,
              const std::string& found, std::string_view key) const;

  const Link& link_;
  std::size_t most_open_;
  std::map<FileId, OpenFile> open_;
  std::size_t header_bytes_ = 0;
  std::vector<std::byte> cached_;
  std::shared_ptr<std::byte> fetched_bytes_;
  std::map<std::string, std::map<std::int64_t, std::span<const std::byte>>> fetched_;  // by offset
};

}  // namespace weft::detail
