#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "weft/core/detail/io/file.hpp"
#include "weft/core/detail/io/input/decompressor.hpp"

namespace weft::detail {

/// The size of a reader's pieces, which is even. Tests lower it, alike on all ranks.
inline std::int64_t& piece_bytes() {
  static std::int64_t bytes = 256 << 10;
  return bytes;
}

/// Reads a file or a pipe front to back, undoing gzip or zstd, which it recognises by content.
class ByteReader {
 public:
  explicit ByteReader(const std::filesystem::path& path);

  /// The next piece, valid until the next call. All but the last have the same size. Empty at the
  /// end.
  std::string_view next();

  /// Jumps ahead to the piece with byte `offset` of the file, unless the file is compressed.
  void skip_to(std::int64_t offset);

  /// Bytes taken from the file so far, before decompression.
  [[nodiscard]] std::int64_t bytes_read() const { return bytes_read_; }

 private:
  void refill();

  File file_;
  std::string raw_;
  std::string_view unread_;
  std::string expanded_;
  std::unique_ptr<Decompressor> decompressor_;
  std::int64_t bytes_read_ = 0;
};

}  // namespace weft::detail
