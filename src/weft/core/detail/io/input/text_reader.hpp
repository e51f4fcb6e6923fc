#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "weft/core/detail/io/input/byte_reader.hpp"

namespace weft::detail {

/// Refuses a file with NULs, if those and its `invalid` UTF-8 are a third of it or more.
void require_text(const std::filesystem::path& path, std::int64_t bytes, std::int64_t nuls,
                  std::int64_t invalid);

/// The one way in for text. Undoes gzip, zstd, byte order marks, UTF-16 and CRLF or CR line ends,
/// in bounded memory. Bytes that are not valid UTF-8 pass through.
class TextReader {
 public:
  explicit TextReader(const std::filesystem::path& path);

  /// The next piece, valid until the next call; empty at the end. A piece may end anywhere, inside
  /// a character too.
  std::string_view next();

  /// The first of the remaining pieces that ends after byte `offset` of the file, just as `next`
  /// would give it. Call `next` once before. Only a compressed file must be read to get there, and
  /// `heartbeat` is called meanwhile.
  std::string_view next_after(std::int64_t offset, const std::function<void()>& heartbeat);

  [[nodiscard]] std::int64_t bytes_read() const { return bytes_.bytes_read(); }

 private:
  enum class Encoding { unknown, utf8, utf16_little, utf16_big };

  std::string_view detect_encoding(std::string_view start);
  void decode_utf16(std::string_view bytes);
  void unify_line_ends();

  ByteReader bytes_;
  Encoding encoding_ = Encoding::unknown;
  std::string text_;
  std::int32_t high_surrogate_ = 0;
  bool after_carriage_return_ = false;
};

}  // namespace weft::detail
