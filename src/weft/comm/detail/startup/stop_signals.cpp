#include "weft/comm/detail/startup/stop_signals.hpp"

#include "weft/comm/detail/watchdog.hpp"
#include "weft/core/detail/io/waiting.hpp"

namespace weft::detail {
namespace {

void note_stop_signal(int number) {
  stop_signal_received() = true;
  if (number == SIGTERM) Watchdog::explain_termination();
}

void explain_and_end(int number) {
  Watchdog::explain_termination();
  std::raise(number);
}

/// For this thread and those that it starts. Returns whether it was blocked.
bool block_usr1(bool blocks) {
  sigset_t usr1;
  sigset_t before;
  sigemptyset(&usr1);
  sigaddset(&usr1, SIGUSR1);
  ::pthread_sigmask(blocks ? SIG_BLOCK : SIG_UNBLOCK, &usr1, &before);
  return sigismember(&before, SIGUSR1) == 1;
}

}  // namespace

StopSignals::StopSignals(bool catches) : catches_(catches), was_usr1_blocked_(block_usr1(true)) {
  if (catches) {
    stop_signal_received() = false;
    handle(SIGUSR1, note_stop_signal, 0);
    handle(SIGTERM, note_stop_signal, 0);
    handle(SIGINT, note_stop_signal, SA_RESETHAND);  // a second Ctrl-C ends the process at once
  } else {
    struct sigaction current {};
    ::sigaction(SIGTERM, nullptr, &current);
    if (current.sa_handler == SIG_DFL) handle(SIGTERM, explain_and_end, SA_RESETHAND);
  }
  ::sigaction(SIGUSR1, nullptr, &usr1_);
}

void StopSignals::take_back_from_mpi() {
  if (!std::exchange(holds_usr1_, false)) return;
  ::sigaction(SIGUSR1, &usr1_, nullptr);
  block_usr1(was_usr1_blocked_);
}

StopSignals::~StopSignals() {
  take_back_from_mpi();
  // After a stop, a repeated signal must not replace the exit status with its own.
  if (received()) {
    stop_signal_received() = false;
    return;
  }
  for (const auto& [number, action] : previous_) {
    struct sigaction current {};
    ::sigaction(number, nullptr, &current);
    const bool is_ours =
        current.sa_handler == note_stop_signal || current.sa_handler == explain_and_end;
    if (is_ours) ::sigaction(number, &action, nullptr);
  }
}

bool StopSignals::received() const {
  return catches_ && stop_signal_received();
}

void StopSignals::handle(int number, void (*handler)(int), unsigned flags) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESTART | flags);
  struct sigaction previous {};
  ::sigaction(number, &action, &previous);
  previous_.emplace_back(number, previous);
}

}  // namespace weft::detail
