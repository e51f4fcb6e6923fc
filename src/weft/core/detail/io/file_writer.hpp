#pragma once

#include <vector>

#include "weft/core/detail/io/file.hpp"

namespace weft::detail {

/// Writes long stretches of a file. It gathers small pieces, and starts the disk early, so that
/// `finish` has little to wait for.
class FileWriter {
 public:
  /// A good size for `append`: what was just read or hashed is still in the cache.
  static constexpr std::int64_t write_bytes = 1 << 20;

  explicit FileWriter(File file) : file_(std::move(file)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return file_.path(); }
  [[nodiscard]] std::int64_t position() const { return position_ + std::ssize(gathered_); }
  void seek(std::int64_t position);
  void append(std::span<const std::byte> bytes);
  void append(std::string_view text) { append(std::as_bytes(std::span(text))); }

  /// Returns once all is on the disk. More may be written afterwards.
  void finish();

 private:
  void flush();
  void write(std::span<const std::byte> bytes);

  File file_;
  std::vector<std::byte> gathered_;  // which go at `position_` in one write
  std::int64_t position_ = 0;
  std::int64_t written_back_ = 0;
};

}  // namespace weft::detail
