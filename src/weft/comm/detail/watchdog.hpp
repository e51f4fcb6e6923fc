#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace weft::detail {

/// Ends the process, naming the operation, when one lasts longer than the limit. The launcher then
/// ends the other ranks. A thread does this because a blocked MPI call cannot be interrupted, and
/// the non-blocking forms are slower. It calls neither MPI nor CUDA, so it cannot get stuck itself.
class Watchdog {
  struct Wait {
    const char* operation = nullptr;  // null if there is none
    const std::string* group = nullptr;
    std::chrono::milliseconds since{0};
  };

 public:
  /// Marks a call that the host waits in, for as long as it lives.
  class Watch {
   public:
    Watch(Watchdog& watchdog, const char* operation, const std::string& group);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    Watchdog& watchdog_;
    Wait outer_;
  };

  /// A limit of zero means none.
  explicit Watchdog(std::chrono::seconds limit);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  void set_rank(int job_rank);

  /// Names the oldest operation that the GPU has yet to finish. A null `operation` means none.
  /// `group` must live until the next call.
  void watch_device(const char* operation, const std::string* group);

  /// For an operation that is polled. `since` is empty the first time, and is kept by the caller.
  void still_waiting(std::optional<std::chrono::milliseconds>& since, const char* operation,
                     const std::string& group);

  /// From any thread.
  [[noreturn]] void end_job(const std::string& reason);

  /// If an operation has stalled, says so on stderr, once. Safe in a signal handler: when a rank
  /// dies, the launcher's SIGTERM is all that the others learn of it.
  static void explain_termination();

 private:
  void monitor();
  void enforce_limit(const Wait& wait);
  void prepare_explanation(const Wait* stalled);
  [[noreturn]] void end_job_locked(const std::string& reason);

  std::chrono::seconds limit_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool closing_ = false;
  bool has_explanation_ = false;
  std::string who_ = "a rank";
  std::chrono::milliseconds now_{0};
  Wait host_;
  Wait device_;
  std::thread thread_;
};

}  // namespace weft::detail
