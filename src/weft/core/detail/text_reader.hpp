#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "weft/core/detail/byte_reader.hpp"

namespace weft::detail {

/// The one way in for text. Undoes gzip, byte order marks, UTF-16 and CRLF or CR line ends, in
/// bounded memory. Bytes that are not valid UTF-8 pass through.
class TextReader {
 public:
  explicit TextReader(const std::filesystem::path& path);

  /// The next piece, valid until the next call; empty at the end. A piece may end anywhere, inside
  /// a character too.
  std::string_view next();

  [[nodiscard]] std::int64_t bytes_read() const { return bytes_.bytes_read(); }

 private:
  enum class Encoding { unknown, utf8, utf16_little, utf16_big };

  std::string_view detect_encoding(std::string_view start);
  void decode_utf16(std::string_view bytes);
  void unify_line_ends();

  std::filesystem::path path_;
  ByteReader bytes_;
  Encoding encoding_ = Encoding::unknown;
  std::string text_;
  std::int32_t high_surrogate_ = 0;
  bool after_carriage_return_ = false;
};

}  // namespace weft::detail
