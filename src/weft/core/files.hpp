#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace weft {

/// A text file as UTF-8 with "\n" line ends, however it was saved: with a byte order mark, as
/// UTF-16, with CRLF or CR, or compressed with gzip or zstd. Text longer than `max_bytes` is
/// refused.
std::string read_text(const std::filesystem::path& path, std::int64_t max_bytes);

/// A file that appears whole or not at all. Until `commit`, an older file of the same name stays
/// as it is. Local: one rank writes it.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Unbuffered, so pass large pieces.
  void append(std::string_view bytes);

  /// Returns once the file is on the disk under its name.
  void commit();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
