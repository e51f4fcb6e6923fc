#include "weft/comm/detail/stop_signals.hpp"

#include <atomic>

namespace weft::detail {
namespace {

// Any thread may be handed the signal.
std::atomic<bool> stop_signal_received{false};
static_assert(std::atomic<bool>::is_always_lock_free);

void note_stop_signal(int /*number*/) {
  stop_signal_received = true;
}

}  // namespace

StopSignals::StopSignals() {
  stop_signal_received = false;
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    struct sigaction action {};
    action.sa_handler = note_stop_signal;
    // A second Ctrl-C ends the process at once.
    action.sa_flags = static_cast<int>(SA_RESTART | (numbers[index] == SIGINT ? SA_RESETHAND : 0));
    ::sigaction(numbers[index], &action, &previous_[index]);
  }
}

StopSignals::~StopSignals() {
  // After a stop, a repeated signal must not replace the exit status with its own.
  if (received()) return;
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    ::sigaction(numbers[index], &previous_[index], nullptr);
  }
}

bool StopSignals::received() {
  return stop_signal_received;
}

}  // namespace weft::detail
