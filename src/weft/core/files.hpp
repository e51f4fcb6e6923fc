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

/// Reads a file or a pipe of any size front to back, and undoes gzip and zstd. Local.
class FileReader {
 public:
  /// `text` is decoded as by `read_text`.
  enum class Mode { bytes, text };

  FileReader(const std::filesystem::path& path, Mode mode);
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;
  ~FileReader();

  /// The next piece, valid until the next call; empty at the end. It may end within a character.
  std::string_view next();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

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
