#include "weft/core/detail/io/file_writer.hpp"

namespace weft::detail {

void FileWriter::seek(std::int64_t position) {
  if (position == this->position()) return;
  flush();
  position_ = written_back_ = position;
}

void FileWriter::append(std::span<const std::byte> bytes) {
  if (std::ssize(bytes) < write_bytes / 4) {
    gathered_.insert(gathered_.end(), bytes.begin(), bytes.end());
    if (std::ssize(gathered_) >= write_bytes) flush();
  } else {
    flush();
    write(bytes);
  }
}

void FileWriter::finish() {
  flush();
  file_.sync();
}

void FileWriter::flush() {
  write(gathered_);
  gathered_.clear();
}

void FileWriter::write(std::span<const std::byte> bytes) {
  constexpr std::int64_t writeback_bytes = 8 << 20;
  file_.write_at(position_, bytes);
  position_ += std::ssize(bytes);
  // Whole pages only, or the next write might have to wait for the last one.
  if (const std::int64_t end = position_ / writeback_bytes * writeback_bytes; end > written_back_) {
    file_.start_writeback(written_back_, end - written_back_);
    written_back_ = end;
  }
}

}  // namespace weft::detail
