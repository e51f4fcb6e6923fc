#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "weft/core/detail/io/file.hpp"

// ZIP archives as `torch.save` makes them: uncompressed, with all entries in one top folder.
namespace weft::detail {

/// Bytes of a file, or of memory, that must outlive it.
class Window {
 public:
  /// A `damaged` Error unless the file has those bytes.
  Window(const File& file, std::int64_t position, std::int64_t bytes);
  explicit Window(const File& file) : Window(file, 0, file.size()) {}
  explicit Window(std::string_view memory) : memory_(memory), size_(std::ssize(memory)) {}

  [[nodiscard]] std::int64_t start() const { return start_; }
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// `offset` counts from the start of the window. Outside it is a `damaged` Error.
  [[nodiscard]] std::string read(std::int64_t offset, std::int64_t bytes) const;

 private:
  const File* file_ = nullptr;
  std::string_view memory_;
  std::int64_t start_ = 0;
  std::int64_t size_;
};

/// Bytes of a file that one CRC-32 covers, if any does.
struct Storage {
  std::int64_t position = 0;
  std::int64_t bytes = 0;
  std::optional<std::uint32_t> crc = {};
};

inline constexpr std::string_view zip_magic = "PK\x03\x04";

/// Faults are `damaged` Errors, which do not name the file.
class ZipReader {
 public:
  explicit ZipReader(const Window& window);

  /// Names are without the top folder.
  [[nodiscard]] bool has(std::string_view name) const { return entries_.contains(name); }
  [[nodiscard]] Storage locate(std::string_view name) const;

  /// Checks the CRC.
  [[nodiscard]] std::string read(std::string_view name, std::int64_t max_bytes) const;

  /// Checks those of all entries.
  void verify() const;

 private:
  struct Entry {
    std::int64_t header;
    std::int64_t bytes;
    std::uint32_t crc;
    bool is_plain;
  };

  void add_entry(std::string_view& directory);

  Window window_;
  std::map<std::string, Entry, std::less<>> entries_;
  bool has_crcs_ = false;  // PyTorch can be told to leave them all 0
};

/// Streams an archive of under 4 GiB to a sink.
class ZipWriter {
 public:
  explicit ZipWriter(std::function<void(std::string_view)> sink) : sink_(std::move(sink)) {}

  /// Ends the entry before. The data is aligned to 64 bytes.
  void begin(std::string_view name);
  void append(std::string_view bytes);

  /// Returns the size of the archive.
  std::int64_t finish();

 private:
  void end_entry();
  void emit(std::string_view bytes);

  std::function<void(std::string_view)> sink_;
  std::string name_;
  std::string directory_;
  std::uint16_t entries_ = 0;
  std::int64_t written_ = 0;
  std::int64_t header_ = 0;
  std::int64_t data_ = 0;
  std::uint32_t crc_ = 0;
};

}  // namespace weft::detail
