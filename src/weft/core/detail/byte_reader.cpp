#include "weft/core/detail/byte_reader.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>
#include <utility>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t piece_bytes = std::size_t{256} << 10U;

File open_input(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    bad_input("'{}' is a folder; name the files in it", path.string());
  }
  return File::open(path, Error::Kind::input);
}

// Read as text, these would give a vocabulary of noise.
void refuse_other_archives(const std::filesystem::path& path, std::string_view start) {
  const auto refuse_if = [&](bool matches, std::string_view format) {
    if (matches) {
      bad_input("'{}' is a {} file; unpack it first (plain text and gzip are read directly)",
                path.string(), format);
    }
  };
  refuse_if(start.starts_with("\x28\xb5\x2f\xfd"sv), "zstd");
  refuse_if(start.starts_with("\xfd\x37\x7a\x58\x5a"sv), "xz");
  refuse_if(start.starts_with("PK\x03\x04"sv), "zip");
  refuse_if(start.starts_with("BZh") && start.size() > 4 && start.substr(4).starts_with("1AY&SY"),
            "bzip2");
}

}  // namespace

ByteReader::ByteReader(const std::filesystem::path& path)
    : file_(open_input(path)), raw_(piece_bytes, '\0') {
  refill();
  refuse_other_archives(path, unread_);
  if (!unread_.starts_with("\x1f\x8b"sv)) return;
  constexpr int gzip_framing = 16;
  gzip_.reset(new z_stream{});
  if (inflateInit2(gzip_.get(), MAX_WBITS + gzip_framing) != Z_OK) throw std::bad_alloc();
  inflated_.resize(piece_bytes);
}

std::string_view ByteReader::next() {
  if (gzip_) return inflate_piece();
  if (unread_.empty()) refill();
  return std::exchange(unread_, {});
}

bool ByteReader::refill() {
  const std::size_t count = file_.read(std::as_writable_bytes(std::span(raw_)));
  bytes_read_ += static_cast<std::int64_t>(count);
  unread_ = std::string_view(raw_).substr(0, count);
  return count > 0;
}

// A gzip file is one or more members back to back, and some tools pad it with zeros.
std::string_view ByteReader::inflate_piece() {
  z_stream& stream = *gzip_;
  stream.next_out = reinterpret_cast<Bytef*>(inflated_.data());
  stream.avail_out = static_cast<uInt>(inflated_.size());
  while (stream.avail_out > 0) {
    if (unread_.empty() && !refill() && !inside_member_) break;
    if (!inside_member_) {
      unread_.remove_prefix(std::min(unread_.find_first_not_of('\0'), unread_.size()));
      if (unread_.empty()) continue;
      inflateReset(&stream);
    }
    stream.next_in = reinterpret_cast<const Bytef*>(unread_.data());
    stream.avail_in = static_cast<uInt>(unread_.size());
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      bad_input("'{}' is not a whole gzip file ({}); copy or download it again",
                file_.path().string(), stream.msg != nullptr ? stream.msg : "it ends too soon");
    }
    unread_.remove_prefix(unread_.size() - stream.avail_in);
    inside_member_ = status != Z_STREAM_END;
  }
  return std::string_view(inflated_).substr(0, inflated_.size() - stream.avail_out);
}

void ByteReader::EndInflation::operator()(z_stream_s* stream) const {
  inflateEnd(stream);
  delete stream;
}

}  // namespace weft::detail
