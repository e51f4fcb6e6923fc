// Stands in front of the C library: linked into a test, or loaded with LD_PRELOAD. It counts the
// calls that change something under the folder FAULT_FOLDER, and at call number FAULT_AT does what
// FAULT says. A write first writes half of its bytes.
//   kill    dies by SIGKILL
//   copy    copies the folder, as a crash would leave it, to FAULT_FOLDER.crashed, and goes on
//   full    fails this call and all later ones that need space, as a full disk does
//   error   fails this call alone, with an I/O error
//   short   returns from a write early
//   stop    gets SIGUSR1, and goes on
// FAULT_RANK limits that to one rank. The file FAULT_FOLDER.struck shows that the fault happened.
// FAULT_JOURNAL names a file that gets a line for each change under the folder: create, write,
// sync, remove or rename, and then each path after a tab.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>

namespace {

namespace fs = std::filesystem;

// So that a kill on one thread cannot come between another's rename and its line in the journal.
std::mutex renaming;

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string path_of(int descriptor) {
  std::array<char, 4096> path{};
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  return ::readlink(link.c_str(), path.data(), path.size() - 1) < 0 ? "" : path.data();
}

bool is_watched(const std::string& path) {
  const std::string folder = variable("FAULT_FOLDER");
  return !folder.empty() && (path + '/').starts_with(folder + '/');
}

/// Returns `result`, which is negative for a call that has failed.
template <class Result>
Result journalled(Result result, const char* call, const std::string& paths) {
  const char* const journal = std::getenv("FAULT_JOURNAL");
  if (result >= 0 && journal != nullptr && is_watched(paths))
    std::ofstream(journal, std::ios::app) << call + ('\t' + paths + '\n');
  return result;
}

bool is_struck(const std::string& path) {
  const std::string folder = variable("FAULT_FOLDER");
  const std::string rank = variable("FAULT_RANK");
  if (!is_watched(path) || variable("FAULT").empty()) return false;
  if (!rank.empty() && rank != variable("OMPI_COMM_WORLD_RANK") + variable("PMI_RANK"))
    return false;
  static std::atomic<int> calls = 0;
  static std::string counted_folder;
  if (counted_folder != folder) {
    counted_folder = folder;
    calls = 0;
  }
  const int past = ++calls - std::stoi(variable("FAULT_AT"));
  if (past < 0 || (past > 0 && variable("FAULT") != "full")) return false;
  ::close(::creat((folder + ".struck").c_str(), 0600));
  return true;
}

/// Other ranks go on meanwhile, so a file that has gone does not end the copy.
void copy_what_is_there(const fs::path& from, const fs::path& to) {
  std::error_code ignored;
  if (!fs::is_directory(from, ignored)) return fs::copy(from, to, ignored);
  fs::create_directory(to, ignored);
  for (fs::directory_iterator entry(from, ignored), end; entry != end; entry.increment(ignored))
    copy_what_is_there(entry->path(), to / entry->path().filename());
}

/// Returns whether the call fails.
bool strike() {
  const std::string fault = variable("FAULT");
  if (fault == "kill") {
    const std::lock_guard lock(renaming);
    std::raise(SIGKILL);
  }
  if (fault == "stop") std::raise(SIGUSR1);
  if (fault == "copy")
    copy_what_is_there(variable("FAULT_FOLDER"), variable("FAULT_FOLDER") + ".crashed");
  errno = fault == "full" ? ENOSPC : EIO;
  return fault == "full" || fault == "error";
}

bool fails(const std::string& path) {
  return is_struck(path) && strike();
}

template <class Write>
ssize_t write_or_fail(int descriptor, std::size_t count, Write write) {
  const std::string path = path_of(descriptor);
  if (!is_struck(path)) return journalled(write(count), "write", path);
  const ssize_t written = journalled(write((count + 1) / 2), "write", path);
  return strike() ? -1 : written;
}

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" {

int open(const char* path, int flags, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  mode_t mode = 0;
  if ((flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE) {
    va_list rest;
    va_start(rest, flags);
    mode = va_arg(rest, mode_t);
    va_end(rest);
  }
  auto* const call = real<int(const char*, int, ...)>("open");
  if ((flags & O_EXCL) == 0) return call(path, flags, mode);
  return fails(path) ? -1 : journalled(call(path, flags, mode), "create", path);
}

ssize_t write(int descriptor, const void* bytes, size_t count) {
  static auto* const call = real<decltype(write)>("write");
  return write_or_fail(descriptor, count,
                       [&](std::size_t part) { return call(descriptor, bytes, part); });
}

ssize_t pwrite(int descriptor, const void* bytes, size_t count, off_t offset) {
  static auto* const call = real<decltype(pwrite)>("pwrite");
  return write_or_fail(descriptor, count,
                       [&](std::size_t part) { return call(descriptor, bytes, part, offset); });
}

int fsync(int descriptor) {
  const std::string path = path_of(descriptor);
  return fails(path) ? -1 : journalled(real<decltype(fsync)>("fsync")(descriptor), "sync", path);
}

int mkdir(const char* path, mode_t mode) noexcept {
  return fails(path) ? -1 : journalled(real<decltype(mkdir)>("mkdir")(path, mode), "create", path);
}

int rename(const char* from, const char* to) noexcept {
  if (fails(from)) return -1;
  const std::lock_guard lock(renaming);
  return journalled(real<decltype(rename)>("rename")(from, to), "rename",
                    std::string(from) + '\t' + to);
}

int unlink(const char* path) noexcept {
  return journalled(real<decltype(unlink)>("unlink")(path), "remove", path);
}

int unlinkat(int folder, const char* name, int flags) noexcept {
  if (variable("FAULT") != "full" && fails(path_of(folder))) return -1;
  return real<decltype(unlinkat)>("unlinkat")(folder, name, flags);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
