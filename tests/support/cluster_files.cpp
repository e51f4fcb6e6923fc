// Loaded with LD_PRELOAD, it makes the local file system act as those of clusters do.
//   CLUSTER_NODE     a name. Processes with different ones cannot see each other.
//   CLUSTER_FLOCK    "local": flock excludes nobody, as between GPFS's nodes. "nfs": it is also
//                    refused on a descriptor that is open only for reading.
//   CLUSTER_PROJECT  a folder with a Lustre project id of its own: no rename crosses its edge.
//   CLUSTER_SHARED   a part of the names of files that several nodes write. Writing past the end of
//                    one fails, where NFS would cache zeros for the bytes before.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

std::string setting(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

int refuse(int code) {
  errno = code;
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" {

ssize_t readlink(const char* path, char* target, size_t room) noexcept {
  const std::string node = setting("CLUSTER_NODE");
  if (node.empty() || std::string_view(path) != "/proc/self/ns/pid")
    return next<decltype(readlink)>("readlink")(path, target, room);
  return static_cast<ssize_t>(node.copy(target, room));
}

int flock(int descriptor, int operation) noexcept {
  const std::string kind = setting("CLUSTER_FLOCK");
  if (kind.empty()) return next<int(int, int)>("flock")(descriptor, operation);
  const bool only_reads = (::fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY;
  return kind == "nfs" && only_reads && (operation & LOCK_EX) != 0 ? refuse(EBADF) : 0;
}

int rename(const char* from, const char* to) noexcept {
  const std::string project = setting("CLUSTER_PROJECT");
  const auto is_inside = [&](const std::string& path) { return path.starts_with(project + '/'); };
  if (!project.empty() && (from == project || to == project || is_inside(from) != is_inside(to)))
    return refuse(EXDEV);
  return next<decltype(rename)>("rename")(from, to);
}

ssize_t pwrite(int descriptor, const void* bytes, size_t count, off_t offset) {
  if (const std::string shared = setting("CLUSTER_SHARED"); !shared.empty()) {
    const std::string name =
        std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor)).filename();
    struct stat status {};
    ::fstat(descriptor, &status);
    if (name.find(shared) != std::string::npos && offset > status.st_size) return refuse(EIO);
  }
  return next<decltype(pwrite)>("pwrite")(descriptor, bytes, count, offset);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
