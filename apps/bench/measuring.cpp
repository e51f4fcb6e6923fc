#include "bench/measuring.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <fstream>
#include <system_error>

#include "common/command.hpp"

namespace weft::app {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t call_bytes = std::size_t{16} << 20U;

std::int64_t status_bytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stoll(line.substr(field.size())) * 1024;
  }
  return 0;
}

/// Opens the file, and runs `work`, which returns whether it succeeded.
void with_file(const fs::path& path, int flags, const std::function<bool(int)>& work) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  const bool succeeded = descriptor >= 0 && work(descriptor);
  const std::string reason = std::generic_category().message(errno);
  if (descriptor >= 0) ::close(descriptor);
  if (succeeded) return;
  throw Error(Error::Kind::io,
              fmt::format("cannot use '{}': {}; choose another folder", path.string(), reason));
}

template <class Bytes, class Call>
bool transfer(int descriptor, Bytes bytes, Call call) {
  while (!bytes.empty()) {
    const ssize_t count = call(descriptor, bytes.data(), std::min(bytes.size(), call_bytes));
    if (count <= 0) return false;
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
  return true;
}

}  // namespace

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

double seconds_for(const Communicator& ranks, const std::function<void()>& work) {
  ranks.barrier();
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return ranks.all_reduce(time.count(), Reduction::max);
}

MemoryGrowth::MemoryGrowth() {
  std::ofstream("/proc/self/clear_refs") << "5";  // resets the peak
  start_ = status_bytes("VmRSS:");
}

std::int64_t MemoryGrowth::peak_bytes() const {
  return std::max<std::int64_t>(status_bytes("VmHWM:") - start_, 0);
}

ScratchFolder::ScratchFolder(const Communicator& ranks, const fs::path& parent, const char* option)
    : is_owner_(ranks.rank() == 0) {
  std::string path = parent / "weft-bench-XXXXXX";
  ranks.on_first_rank([&] {
    if (::mkdtemp(path.data()) != nullptr) return;
    bad_input("cannot make a folder in '{}': {}; choose another {}", parent.string(),
              std::generic_category().message(errno), option);
  });
  path_ = ranks.broadcast(path);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  if (is_owner_) fs::remove_all(path_, ignored);
}

void write_plainly(const fs::path& path, std::span<const std::byte> bytes) {
  with_file(path, O_WRONLY | O_CREAT | O_EXCL,
            [&](int file) { return transfer(file, bytes, ::write) && ::fsync(file) == 0; });
}

void read_plainly(const fs::path& path, std::span<std::byte> bytes) {
  with_file(path, O_RDONLY, [&](int file) { return transfer(file, bytes, ::read); });
}

void remove_durably(const fs::path& path) {
  fs::remove_all(path);
  with_file(path.parent_path(), O_RDONLY,
            [](int folder) { return ::fsync(folder) == 0 || errno == EINVAL; });
}

}  // namespace weft::app
