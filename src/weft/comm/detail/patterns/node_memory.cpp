#include "weft/comm/detail/patterns/node_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#include "weft/comm/detail/group.hpp"

namespace weft::detail {
namespace {

/// How to find a rank's memory.
struct SharedHandle {
  std::int64_t node = 0;
  std::int64_t process = 0;
  std::int64_t descriptor = -1;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t bytes = 0;
};

std::span<std::byte> map(int descriptor, std::int64_t bytes, int protection) {
  const auto size = static_cast<std::size_t>(bytes);
  void* const start =
      ::mmap(nullptr, size, protection, descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED,
             descriptor, 0);
  if (start == MAP_FAILED) return {};
  ::madvise(start, size, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), size};
}

// In another container the same process number is someone else's, so the file must be the very one.
std::span<std::byte> map_peer(const SharedHandle& address) {
  const std::string path = fmt::format("/proc/{}/fd/{}", address.process, address.descriptor);
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || status.st_dev != address.device ||
      status.st_ino != address.inode)
    return {};
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  const std::span mapping = map(descriptor, address.bytes, PROT_READ);
  ::close(descriptor);
  return mapping;
}

// Going past this limit is a fatal signal.
bool fits_in_a_file(std::int64_t bytes) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= static_cast<rlim_t>(bytes);
}

}  // namespace

NodeMemory::NodeMemory(const Communicator& ranks, std::int64_t bytes)
    : rank_(ranks.rank()), mappings_(static_cast<std::size_t>(ranks.size())) {
  bytes = std::max<std::int64_t>(bytes, 1);
  if (ranks.size() > 1 && share(ranks, bytes)) return;
  unmap_all();
  mappings_[static_cast<std::size_t>(rank_)] = map(-1, bytes, PROT_READ | PROT_WRITE);
  try {
    ranks.together([&] {
      if (own() == nullptr) throw std::bad_alloc();
    });
  } catch (const Error&) {
    unmap_all();
    throw;
  }
}

NodeMemory::~NodeMemory() {
  unmap_all();
}

bool NodeMemory::share(const Communicator& ranks, std::int64_t bytes) {
  const Job& job = *group_of(ranks).job;
  const int descriptor =
      job.shares_memory && fits_in_a_file(bytes) ? ::memfd_create("weft", MFD_CLOEXEC) : -1;
  struct stat status {};
  if (descriptor >= 0 && ::ftruncate(descriptor, bytes) == 0 && ::fstat(descriptor, &status) == 0) {
    mappings_[static_cast<std::size_t>(rank_)] = map(descriptor, bytes, PROT_READ | PROT_WRITE);
  }
  const SharedHandle mine{job.node, ::getpid(), descriptor, status.st_dev, status.st_ino, bytes};
  std::vector<SharedHandle> addresses(mappings_.size());
  run_on_host(ranks, {.operation = Operation::all_gather,
                      .sent = array_of_span(std::span(&mine, 1)),
                      .received = array_of_span(std::span(addresses))});
  bool has_failed = own() == nullptr;
  for (std::size_t peer = 0; peer < addresses.size() && !has_failed; ++peer) {
    if (addresses[peer].node != job.node || !mappings_[peer].empty()) continue;
    mappings_[peer] = map_peer(addresses[peer]);
    has_failed = mappings_[peer].empty();
  }
  has_failed = ranks.any(has_failed);
  if (descriptor >= 0) ::close(descriptor);
  return !has_failed;
}

void NodeMemory::unmap_all() {
  for (std::span<std::byte>& mapping : mappings_) {
    if (!mapping.empty()) ::munmap(mapping.data(), mapping.size());
    mapping = {};
  }
}

}  // namespace weft::detail
