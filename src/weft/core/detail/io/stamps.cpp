#include "weft/core/detail/io/stamps.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "weft/core/detail/verdicts.hpp"

namespace weft::detail {
namespace {

Stamp stamp_in(const struct stat& status) {
  if (!S_ISREG(status.st_mode)) return {S_ISDIR(status.st_mode) ? status.st_ino : 0};
  // Unsigned, since the time may be any.
  const std::uint64_t time = static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 +
                             static_cast<std::uint64_t>(status.st_mtim.tv_nsec);
  return {status.st_ino, status.st_size, static_cast<std::int64_t>(time)};
}

}  // namespace

std::optional<Stamp> stamp_at(const std::filesystem::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ESTALE) return std::nullopt;
    fail_io("examine", path, errno);
  }
  // NFS answers `stat` from a cache for up to a minute, but asks the server when a file is opened.
  const int descriptor = S_ISREG(status.st_mode) ? ::open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor >= 0) {
    ::fstat(descriptor, &status);
    ::close(descriptor);
  }
  return stamp_in(status);
}

Stamp stamp_of(const File& file) {
  struct stat status {};
  if (::fstat(file.descriptor(), &status) != 0) fail_io("examine", file.path(), errno);
  return stamp_in(status);
}

void InputWatch::add(const std::filesystem::path& path) {
  const std::optional<Stamp> stamp = stamp_at(path);
  if (stamp && stamp != Stamp()) stamps_.emplace_back(path, *stamp);
}

void InputWatch::check() const {
  for (const auto& [path, before] : stamps_) {
    const std::optional<Stamp> now = stamp_at(path);
    if (!now) file_has_changed(path, "was removed or moved");
    if (now->inode != before.inode) file_has_changed(path, "was replaced");
    if (now->bytes != before.bytes)
      file_has_changed(path, fmt::format("went from {} to {} bytes", before.bytes, now->bytes));
    if (now != before) file_has_changed(path, "was written to");
  }
}

}  // namespace weft::detail
