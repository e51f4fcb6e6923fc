#include "weft/core/detail/io/waiting.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

// Any thread may be handed the signal.
std::atomic<bool> is_stop_signalled{false};
static_assert(std::atomic<bool>::is_always_lock_free);

}  // namespace

std::atomic<bool>& stop_signal_received() {
  return is_stop_signalled;
}

std::function<void()>& while_waiting() {
  thread_local std::function<void()> work;
  return work;
}

void Wait::go_on() {
  using namespace std::chrono_literals;
  if (while_waiting()) while_waiting()();
  const auto waited = std::chrono::steady_clock::now() - start_;
  // A moment's grace, for a program that still has to save.
  if (is_stop_signalled && waited >= 500ms)
    fail(Error::Kind::stopped, "stopped while waiting for {}; run the same command again",
         subject_);
  if (waited < next_message_) return;
  log_message(Message::Kind::progress,
              fmt::format("waiting for {} ({} s so far)", subject_, next_message_.count()));
  next_message_ *= 4;
}

}  // namespace weft::detail
