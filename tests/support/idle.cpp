// Loaded into tests with LD_PRELOAD. A rank that waits in MPI spins, mostly on sched_yield, and so
// takes a core from the ranks and the tests that have work. This puts it to sleep, for longer as it
// waits.

#include <dlfcn.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

namespace {

// As it is loaded, since MPI later sets variables while its threads poll.
const bool is_mpich = std::getenv("PMI_RANK") != nullptr;

}  // namespace

int sched_yield() noexcept {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point wait_began;
  thread_local Clock::time_point last_returned;
  thread_local int calls = 0;
  const Clock::time_point now = Clock::now();
  if (now - last_returned > 10us) {  // it has had work since
    wait_began = now;
    calls = 0;
  }
  if (++calls <= 8) {
    ::syscall(SYS_sched_yield);
  } else {
    std::this_thread::sleep_for(std::min<Clock::duration>((now - wait_began) / 8 + 1us, 1ms));
  }
  last_returned = Clock::now();
  return 0;
}

// MPICH's ch3 never yields. But as it spins, it polls its sockets.
int poll(pollfd* fds, nfds_t nfds, int timeout) {
  static const auto real = reinterpret_cast<decltype(&poll)>(::dlsym(RTLD_NEXT, "poll"));
  const int ready = real(fds, nfds, timeout);
  if (is_mpich && ready == 0 && timeout == 0) sched_yield();
  return ready;
}
