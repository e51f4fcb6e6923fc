#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/core/detail/checksum.hpp"
#include "weft/core/detail/file.hpp"
#include "weft/core/element_type.hpp"

// lit-gpt's chunk files: a 24-byte header, then `chunk_size` tokens.
namespace weft::detail {

inline constexpr std::int64_t max_chunk_size = std::int64_t{1} << 32U;

/// What all the chunk files of a dataset share.
struct ChunkLayout {
  std::int64_t chunk_size = 0;
  std::int64_t separator = 0;  ///< The largest id. It also pads the last file.

  /// lit-gpt's "auto" choice.
  [[nodiscard]] ElementType type() const {
    return separator + 1 < 65500 ? ElementType::u16 : ElementType::i32;
  }
};

struct ChunkRecord {
  std::string file;
  std::string checksum;  ///< Of the whole file.
};

/// Writes a sequence of ids as the files chunk_0000000000.bin, chunk_0000000001.bin, ...
class ChunkWriter {
 public:
  ChunkWriter(std::filesystem::path folder, const ChunkLayout& layout);

  void append(std::span<const std::int32_t> ids);

  /// Pads the last file. All the files are then on the disk.
  std::vector<ChunkRecord> finish();

 private:
  void write(std::span<const std::byte> bytes);

  std::filesystem::path folder_;
  ChunkLayout layout_;
  std::optional<File> file_;
  std::int64_t room_ = 0;
  RunningChecksum checksum_;
  std::vector<std::uint16_t> narrowed_;
  std::vector<ChunkRecord> records_;
};

class ChunkReader {
 public:
  /// Checks the file's header and size.
  ChunkReader(const std::filesystem::path& path, const ChunkLayout& layout);

  void read(std::int64_t first, std::span<std::int64_t> ids);
  void verify(const std::string& expected_checksum) const;

 private:
  File file_;
  ChunkLayout layout_;
  std::vector<std::byte> stored_;
};

}  // namespace weft::detail
