#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/core/error.hpp"

namespace weft::detail {

class Wait;

/// Throws an `io` Error such as "cannot write 'x': No space left on device; free some space...".
[[noreturn]] void fail_io(std::string_view action, const std::filesystem::path& path, int code);

/// An open file. Every failure throws an Error that names it, and short transfers are completed.
class File {
 public:
  /// `if_missing` says what an absent file means: bad input, or damage to stored data. Anything
  /// but a regular file counts as absent.
  static File open(const std::filesystem::path& path, Error::Kind if_missing);

  /// An input, which may also be a pipe or a device. `read` then waits as a `Wait` does.
  static File open_stream(const std::filesystem::path& path);
  /// For reading and writing. The file must not exist.
  static File create(const std::filesystem::path& path);

  /// One that exists, and is not truncated.
  static File open_for_writing(const std::filesystem::path& path);

  /// Nothing if it exists.
  static std::optional<File> create_if_absent(const std::filesystem::path& path);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::int64_t size() const;

  [[nodiscard]] int descriptor() const { return descriptor_; }

  /// Sets the position of `read`.
  void seek(std::int64_t offset);

  /// Reads on from the current position, of a pipe too. Fills `bytes` unless the file ends.
  std::size_t read(std::span<std::byte> bytes);

  /// Fills `bytes`. A file that ends sooner is reported as damaged.
  void read_at(std::int64_t offset, std::span<std::byte> bytes) const;

  void append(std::span<const std::byte> bytes);
  void append(std::string_view text) { append(std::as_bytes(std::span(text))); }

  void write_at(std::int64_t offset, std::span<const std::byte> bytes);

  /// Sets the size without writing a byte.
  void resize(std::int64_t bytes);

  /// Asks for these bytes to start for the disk, so that `sync` has less to wait for. Only a hint.
  void start_writeback(std::int64_t offset, std::int64_t bytes) const;

  /// Returns once the contents are on the disk.
  void sync();

 private:
  File(std::filesystem::path path, int descriptor);
  void wait_for_input(std::optional<Wait>& wait) const;

  std::filesystem::path path_;
  int descriptor_;
  bool awaits_writer_ = false;
};

/// All of a regular file.
std::string read_bytes(const std::filesystem::path& path);

/// Writes a new file and syncs it.
void write_durably(const std::filesystem::path& path, std::string_view contents);

/// The same with the rest of another file.
void copy_durably(File from, const std::filesystem::path& path);

/// Closes a file and then removes it. In the other order, NFS would leave a stand-in behind.
void remove_file(File file);

/// Makes the folder and its parents, so that they survive a power cut.
void make_directories(const std::filesystem::path& path);

/// Returns once the folder's entries are on the disk.
void sync_directory(const std::filesystem::path& path);

/// Renames, and returns once that is on the disk.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

/// The folder that holds `path`: "." for a bare name.
std::filesystem::path folder_of(const std::filesystem::path& path);

/// The names in a folder, in no particular order.
std::vector<std::string> names_in(const std::filesystem::path& folder);

/// The same, sorted by bytes, without hidden ones.
std::vector<std::string> visible_names_in(const std::filesystem::path& folder);

/// False also if there is no telling.
bool is_folder(const std::filesystem::path& path);

/// Unlike `std::filesystem::exists`, reports a failure to look as an Error.
bool path_exists(const std::filesystem::path& path);

}  // namespace weft::detail
