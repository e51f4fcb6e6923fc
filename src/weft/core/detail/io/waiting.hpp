#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>

namespace weft::detail {

/// Set by the Runtime's signal handlers.
std::atomic<bool>& stop_signal_received();

/// What this thread calls while it waits, if anything. It may throw.
std::function<void()>& while_waiting();

/// A wait on something outside the job, such as a pipe or a lock. Local.
class Wait {
 public:
  /// Between two calls of `go_on`.
  static constexpr std::chrono::milliseconds interval{50};

  /// `subject` follows "waiting for".
  explicit Wait(std::string subject) : subject_(std::move(subject)) {}

  /// Tells the user of a long wait. Throws a `stopped` Error after a stop signal.
  void go_on();

 private:
  std::string subject_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::seconds next_message_{2};
};

}  // namespace weft::detail
