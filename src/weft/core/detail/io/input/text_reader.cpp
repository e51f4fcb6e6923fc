#include "weft/core/detail/io/input/text_reader.hpp"

#include <utility>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/utf8.hpp"

namespace weft::detail {
namespace {

// Never part of UTF-8, so broken UTF-16 is reported as broken UTF-8 is.
constexpr char invalid_byte = '\xff';

}  // namespace

void require_text(const std::filesystem::path& path, std::int64_t bytes, std::int64_t nuls,
                  std::int64_t invalid) {
  if (nuls == 0 || 3 * (nuls + invalid) < bytes) return;
  bad_input(
      "'{}' is not text: of its {} bytes, {} are NUL{}. If a download or a copy did not finish, "
      "repeat it; if it is an archive, unpack it; if it is UTF-32, or UTF-16 without a byte order "
      "mark, convert it to UTF-8 with iconv",
      path.string(), bytes, nuls, invalid > 0 ? fmt::format(" and {} are not UTF-8", invalid) : "");
}

TextReader::TextReader(const std::filesystem::path& path) : bytes_(path) {}

std::string_view TextReader::next() {
  text_.clear();
  while (text_.empty()) {
    std::string_view piece = bytes_.next();
    if (piece.empty()) {
      if (std::exchange(high_surrogate_, 0) != 0) text_ += invalid_byte;
      break;
    }
    if (encoding_ == Encoding::unknown) piece = detect_encoding(piece);
    if (encoding_ == Encoding::utf8) {
      text_ = piece;
    } else {
      decode_utf16(piece);
    }
    unify_line_ends();
  }
  return text_;
}

std::string_view TextReader::next_after(std::int64_t offset,
                                        const std::function<void()>& heartbeat) {
  // One piece early, which settles a line end or a surrogate pair that straddles two.
  bytes_.skip_to(offset - piece_bytes());
  while (true) {
    const std::string_view piece = next();
    if (piece.empty() || bytes_read() > offset) return piece;
    heartbeat();
  }
}

std::string_view TextReader::detect_encoding(std::string_view start) {
  using namespace std::string_view_literals;
  const bool little = start.starts_with("\xff\xfe") && !start.starts_with("\xff\xfe\0\0"sv);
  if (little || start.starts_with("\xfe\xff")) {
    encoding_ = little ? Encoding::utf16_little : Encoding::utf16_big;
    return start.substr(2);
  }
  encoding_ = Encoding::utf8;
  return start.substr(start.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

void TextReader::decode_utf16(std::string_view bytes) {
  const std::size_t high_byte = encoding_ == Encoding::utf16_big ? 0 : 1;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    const std::int32_t unit = static_cast<unsigned char>(bytes[at + high_byte]) * 256 +
                              static_cast<unsigned char>(bytes[at + 1 - high_byte]);
    const std::int32_t high = std::exchange(high_surrogate_, 0);
    const bool is_low = unit >= 0xdc00 && unit < 0xe000;
    if (is_low && high != 0) {
      append_utf8(text_, 0x10000 + (high - 0xd800) * 1024 + (unit - 0xdc00));
      continue;
    }
    if (is_low || high != 0) text_ += invalid_byte;
    if (unit >= 0xd800 && unit < 0xdc00) {
      high_surrogate_ = unit;
    } else if (!is_low) {
      append_utf8(text_, unit);
    }
  }
  if (bytes.size() % 2 != 0) text_ += invalid_byte;
}

void TextReader::unify_line_ends() {
  if (!after_carriage_return_ && text_.find('\r') == std::string::npos) return;
  std::size_t kept = 0;
  for (const char byte : text_) {
    const bool ends_crlf = byte == '\n' && after_carriage_return_;
    after_carriage_return_ = byte == '\r';
    if (!ends_crlf) text_[kept++] = byte == '\r' ? '\n' : byte;
  }
  text_.resize(kept);
}

}  // namespace weft::detail
