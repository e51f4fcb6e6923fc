#include "weft/core/detail/io/file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/waiting.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

std::string_view remedy_for(int code) {
  switch (code) {
    case ENOSPC:
    case EDQUOT:
      return "free some space, then run the same command again";
    case EFBIG:
      return "raise the limit on file size (ulimit -f), then run the same command again";
    case EACCES:
    case EPERM:
    case EROFS:
      return "check its permissions, or choose another place";
    case ENOENT:
      return "check the path, and that every node sees the same file system";
    case ENOTDIR:
    case EISDIR:
    case EEXIST:
    case ENOTEMPTY:
    case ENAMETOOLONG:
      return "choose another path";
    default:
      return "check the file system, then run the same command again";
  }
}

// Signals that request a stop must not fail the I/O that they interrupt.
template <class Call>
auto despite_signals(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

int open_descriptor(const fs::path& path, int flags) {
  return despite_signals([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); });
}

}  // namespace

void fail_io(std::string_view action, const fs::path& path, int code) {
  fail(Error::Kind::io, "cannot {} '{}': {}; {}", action, path.string(),
       std::generic_category().message(code), remedy_for(code));
}

File::File(fs::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

File File::open(const fs::path& path, Error::Kind if_missing) {
  std::error_code error;
  if (const fs::file_status status = fs::status(path, error);
      !error && !fs::is_regular_file(status))
    fail(if_missing, "'{}' is a folder, a pipe or a device; put a regular file there",
         path.string());
  const int descriptor = open_descriptor(path, O_RDONLY);
  if (descriptor >= 0) return {path, descriptor};
  if (errno == ENOENT || errno == ENOTDIR) {
    fail(if_missing, "'{}' does not exist; {}", path.string(), remedy_for(ENOENT));
  }
  fail_io("open", path, errno);
}

File File::open_stream(const fs::path& path) {
  if (std::error_code ignored; !fs::is_other(path, ignored)) return open(path, Error::Kind::input);
  const int descriptor = open_descriptor(path, O_RDONLY | O_NONBLOCK);
  if (descriptor < 0) fail_io("open", path, errno);
  File file(path, descriptor);
  file.awaits_writer_ = true;  // a pipe that has none yet would read as empty
  return file;
}

File File::create(const fs::path& path) {
  const int descriptor = open_descriptor(path, O_RDWR | O_CREAT | O_EXCL);
  if (descriptor < 0) fail_io("create", path, errno);
  return {path, descriptor};
}

File File::open_for_writing(const fs::path& path) {
  const int descriptor = open_descriptor(path, O_WRONLY);
  if (descriptor < 0) fail_io("open", path, errno);
  return {path, descriptor};
}

std::optional<File> File::create_if_absent(const fs::path& path) {
  const int descriptor = open_descriptor(path, O_RDWR | O_CREAT | O_EXCL);
  if (descriptor >= 0) return File(path, descriptor);
  if (errno != EEXIST) fail_io("create", path, errno);
  return std::nullopt;
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      awaits_writer_(other.awaits_writer_) {}

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  std::swap(awaits_writer_, other.awaits_writer_);
  return *this;
}

File::~File() {
  // Whatever must last has been through sync(), which reports the errors that close() could.
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::int64_t File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) fail_io("examine", path_, errno);
  return status.st_size;
}

void File::seek(std::int64_t offset) {
  if (::lseek(descriptor_, offset, SEEK_SET) < 0) fail_io("read", path_, errno);
}

void File::wait_for_input(std::optional<Wait>& wait) const {
  if (!wait) wait.emplace(fmt::format("input from '{}'", path_.string()));
  pollfd wanted{descriptor_, POLLIN, 0};
  do {
    wait->go_on();
  } while (::poll(&wanted, 1, static_cast<int>(Wait::interval.count())) <= 0);
}

std::size_t File::read(std::span<std::byte> bytes) {
  std::optional<Wait> wait;  // one for all, since a trickle must not outlast a stop either
  if (std::exchange(awaits_writer_, false)) wait_for_input(wait);
  std::size_t filled = 0;
  while (filled < bytes.size()) {
    const ssize_t count = despite_signals(
        [&] { return ::read(descriptor_, bytes.data() + filled, bytes.size() - filled); });
    if (count < 0 && errno == EAGAIN) {
      wait_for_input(wait);
      continue;
    }
    if (count < 0) fail_io("read", path_, errno);
    if (count == 0) break;
    filled += static_cast<std::size_t>(count);
  }
  return filled;
}

void File::read_at(std::int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        despite_signals([&] { return ::pread(descriptor_, bytes.data(), bytes.size(), offset); });
    if (count < 0) fail_io("read", path_, errno);
    if (count == 0) damaged("'{}' is truncated: it has no byte {}", path_.string(), offset);
    offset += count;
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

void File::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        despite_signals([&] { return ::write(descriptor_, bytes.data(), bytes.size()); });
    if (count <= 0) fail_io("write", path_, count == 0 ? ENOSPC : errno);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

void File::write_at(std::int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        despite_signals([&] { return ::pwrite(descriptor_, bytes.data(), bytes.size(), offset); });
    if (count <= 0) fail_io("write", path_, count == 0 ? ENOSPC : errno);
    offset += count;
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

void File::resize(std::int64_t bytes) {
  if (despite_signals([&] { return ::ftruncate(descriptor_, bytes); }) != 0)
    fail_io("write", path_, errno);
}

// Without a flag to wait, it leaves any error for fsync to report.
void File::start_writeback(std::int64_t offset, std::int64_t bytes) const {
  ::sync_file_range(descriptor_, offset, bytes, SYNC_FILE_RANGE_WRITE);
}

void File::sync() {
  if (despite_signals([&] { return ::fsync(descriptor_); }) != 0) fail_io("write", path_, errno);
}

std::string read_bytes(const fs::path& path) {
  const File file = File::open(path, Error::Kind::io);
  std::string bytes(static_cast<std::size_t>(file.size()), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void write_durably(const fs::path& path, std::string_view contents) {
  File file = File::create(path);
  file.append(contents);
  file.sync();
}

void copy_durably(File from, const fs::path& path) {
  std::vector<std::byte> buffer(1 << 20);
  File to = File::create(path);
  while (const std::size_t count = from.read(buffer)) to.append(std::span(buffer).first(count));
  to.sync();
}

void remove_file(File file) {
  const fs::path path = File(std::move(file)).path();
  if (::unlink(path.c_str()) != 0) fail_io("remove", path, errno);
}

void make_directories(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return;
  const fs::path parent = folder_of(path);
  if (parent != path) make_directories(parent);
  if (::mkdir(path.c_str(), 0777) != 0) {
    const int code = errno;
    if (fs::is_directory(path, ignored)) return;
    if (code == EEXIST)
      bad_input("'{}' is a file, not a folder; choose another path", path.string());
    fail_io("create the folder", path, code);
  }
  sync_directory(parent);
}

void sync_directory(const fs::path& path) {
  const int descriptor = open_descriptor(path, O_RDONLY | O_DIRECTORY);
  if (descriptor < 0) fail_io("open the folder", path, errno);
  const int code = despite_signals([&] { return ::fsync(descriptor); }) == 0 ? 0 : errno;
  ::close(descriptor);
  // EINVAL: this file system has no such operation for folders.
  if (code != 0 && code != EINVAL) fail_io("write the folder", path, code);
}

void rename_durably(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) fail_io("create", to, errno);
  sync_directory(folder_of(to));
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.push_back(entry->path().filename().string());
  }
  if (error) fail_io("list", folder, error.value());
  return names;
}

std::vector<std::string> visible_names_in(const fs::path& folder) {
  std::vector<std::string> names = names_in(folder);
  std::erase_if(names, [](const std::string& name) { return name.starts_with('.'); });
  std::ranges::sort(names);
  return names;
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool path_exists(const fs::path& path) {
  std::error_code error;
  const bool exists = fs::exists(path, error);
  if (error) fail_io("examine", path, error.value());
  return exists;
}

}  // namespace weft::detail
