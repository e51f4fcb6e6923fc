// Loaded into the program with LD_PRELOAD. It counts the calls that change something under the
// folder FAULT_FOLDER, and at call number FAULT_AT does what FAULT says:
//   kill   dies by SIGKILL, in a write after half of the bytes
//   full   fails this call and all later ones that need space, as a full disk does
// FAULT_RANK limits that to one rank. The file FAULT_FOLDER.struck shows that the fault happened.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string path_of(int descriptor) {
  std::array<char, 4096> path{};
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  return ::readlink(link.c_str(), path.data(), path.size() - 1) < 0 ? "" : path.data();
}

bool is_struck(const std::string& path) {
  const std::string folder = variable("FAULT_FOLDER");
  const std::string rank = variable("FAULT_RANK");
  if (folder.empty() || !path.starts_with(folder)) return false;
  if (!rank.empty() && rank != variable("OMPI_COMM_WORLD_RANK") + variable("PMI_RANK"))
    return false;
  static int calls = 0;
  if (++calls < std::stoi(variable("FAULT_AT"))) return false;
  ::close(::creat((folder + ".struck").c_str(), 0600));
  return true;
}

int fail() {
  if (variable("FAULT") == "kill") std::raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" {

ssize_t write(int descriptor, const void* bytes, size_t count) {
  static auto* const call = real<decltype(write)>("write");
  if (!is_struck(path_of(descriptor))) return call(descriptor, bytes, count);
  call(descriptor, bytes, count / 2);
  return fail();
}

int fsync(int descriptor) {
  return is_struck(path_of(descriptor)) ? fail() : real<decltype(fsync)>("fsync")(descriptor);
}

int mkdir(const char* path, mode_t mode) noexcept {
  return is_struck(path) ? fail() : real<decltype(mkdir)>("mkdir")(path, mode);
}

int rename(const char* from, const char* to) noexcept {
  return is_struck(from) ? fail() : real<decltype(rename)>("rename")(from, to);
}

int unlinkat(int folder, const char* name, int flags) noexcept {
  if (variable("FAULT") == "kill" && is_struck(path_of(folder))) return fail();
  return real<decltype(unlinkat)>("unlinkat")(folder, name, flags);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
