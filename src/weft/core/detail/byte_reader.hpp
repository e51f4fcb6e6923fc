#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "weft/core/detail/file.hpp"

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's

namespace weft::detail {

/// Reads a file or a pipe front to back, undoing gzip, which it recognises by content.
class ByteReader {
 public:
  explicit ByteReader(const std::filesystem::path& path);

  /// The next piece, valid until the next call. All but the last have the same, even, size.
  /// Empty at the end.
  std::string_view next();

  /// Bytes taken from the file so far, before decompression.
  [[nodiscard]] std::int64_t bytes_read() const { return bytes_read_; }

 private:
  struct EndInflation {
    void operator()(z_stream_s* stream) const;
  };

  bool refill();
  std::string_view inflate_piece();

  File file_;
  std::string raw_;
  std::string_view unread_;
  std::string inflated_;
  std::unique_ptr<z_stream_s, EndInflation> gzip_;
  bool inside_member_ = false;
  std::int64_t bytes_read_ = 0;
};

}  // namespace weft::detail
