#include "weft/core/detail/io/input/byte_reader.hpp"

#include <utility>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

File open_input(const std::filesystem::path& path) {
  if (is_folder(path)) bad_input("'{}' is a folder; name the files in it", path.string());
  return File::open_stream(path);
}

}  // namespace

ByteReader::ByteReader(const std::filesystem::path& path)
    : file_(open_input(path)), raw_(static_cast<std::size_t>(piece_bytes()), '\0') {
  refill();
  decompressor_ = Decompressor::for_file(path, unread_);
  if (decompressor_) expanded_.resize(raw_.size());
}

std::string_view ByteReader::next() {
  if (unread_.empty()) refill();
  if (!decompressor_) return std::exchange(unread_, {});
  std::span<char> room(expanded_);
  while (!room.empty() && decompressor_->step(unread_, room)) {
    if (unread_.empty()) refill();
  }
  return std::string_view(expanded_).substr(0, expanded_.size() - room.size());
}

void ByteReader::skip_to(std::int64_t offset) {
  offset -= offset % std::ssize(raw_);
  if (decompressor_ || offset <= bytes_read_) return;
  file_.seek(offset);
  bytes_read_ = offset;
  unread_ = {};
}

void ByteReader::refill() {
  const std::size_t count = file_.read(std::as_writable_bytes(std::span(raw_)));
  bytes_read_ += static_cast<std::int64_t>(count);
  unread_ = std::string_view(raw_).substr(0, count);
}

}  // namespace weft::detail
