#include "weft/core/detail/io/mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>

namespace weft::detail {
namespace {

std::atomic<int> live_mappings = 0;
struct sigaction earlier_action {};
thread_local sigjmp_buf* volatile escape = nullptr;

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const bool is_fault = info->si_code > 0;
  if (is_fault && escape != nullptr) siglongjmp(*escape, 1);
  // Not ours. A fault strikes again on return, and so reaches the earlier handler.
  ::sigaction(SIGBUS, &earlier_action, nullptr);
  if (!is_fault) std::raise(signal);
}

bool catch_bus_errors() {
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;  // so that the jump need not restore a signal mask
  return ::sigaction(SIGBUS, &action, &earlier_action) == 0;
}

}  // namespace

Mapping::Mapping(const File& file, std::int64_t offset, std::int64_t bytes)
    : lead_(static_cast<std::size_t>(offset % ::sysconf(_SC_PAGESIZE))),
      length_(lead_ + static_cast<std::size_t>(bytes)),
      pages_(::mmap(nullptr, length_, PROT_READ, MAP_SHARED, file.descriptor(),
                    offset - static_cast<std::int64_t>(lead_))) {
  if (pages_ == MAP_FAILED) fail_io("map", file.path(), errno);
  [[maybe_unused]] static const bool is_catching = catch_bus_errors();
  ++live_mappings;
}

Mapping::~Mapping() {
  ::munmap(pages_, length_);
  --live_mappings;
}

int Mapping::count() {
  return live_mappings;
}

bool call_guarded(void (*work)(const void*), const void* context) {
  sigjmp_buf here;
  if (sigsetjmp(here, 0) != 0) {
    escape = nullptr;
    return false;
  }
  escape = &here;
  work(context);
  escape = nullptr;
  return true;
}

}  // namespace weft::detail
