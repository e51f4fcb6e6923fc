// Loaded into tests with LD_PRELOAD. A rank that waits in MPI spins, mostly on sched_yield, and so
// takes a core from the ranks and the tests that have work. This puts it to sleep, for longer as it
// waits. It needs only the C library, so that it also loads in a root that has no other.

#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <thread>

namespace {

// As it is loaded, since MPI later sets variables while its threads poll.
const bool is_mpich = std::getenv("PMI_RANK") != nullptr;

std::chrono::nanoseconds clock_time() {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

int sched_yield() noexcept {
  using namespace std::chrono_literals;
  using std::chrono::nanoseconds;
  thread_local nanoseconds wait_began{};
  thread_local nanoseconds last_returned{};
  thread_local int calls = 0;
  const nanoseconds now = clock_time();
  if (now - last_returned > 10us) {  // it has had work since
    wait_began = now;
    calls = 0;
  }
  if (++calls <= 8) {
    ::syscall(SYS_sched_yield);
  } else {
    std::this_thread::sleep_for(std::min<nanoseconds>((now - wait_began) / 8 + 1us, 1ms));
  }
  last_returned = clock_time();
  return 0;
}

// MPICH's ch3 never yields. But as it spins, it polls its sockets.
int poll(pollfd* fds, nfds_t nfds, int timeout) {
  const timespec limit{timeout / 1000, timeout % 1000 * 1'000'000L};
  const int ready = ::ppoll(fds, nfds, timeout < 0 ? nullptr : &limit, nullptr);
  if (is_mpich && ready == 0 && timeout == 0) sched_yield();
  return ready;
}
