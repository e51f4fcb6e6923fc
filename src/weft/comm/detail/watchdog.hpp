#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace weft::detail {

/// Ends the process, naming the operation, when one collective lasts longer than the limit. The
/// launcher then ends the other ranks. A thread does this because a blocked MPI call cannot be
/// interrupted, and the non-blocking forms are slower.
class Watchdog {
 public:
  /// Marks a collective for as long as it lives.
  class Watch {
   public:
    Watch(Watchdog& watchdog, const char* operation, const std::string& group);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    Watchdog& watchdog_;
  };

  /// A limit of zero means none.
  Watchdog(std::chrono::seconds limit, int job_rank);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

 private:
  void patrol(std::chrono::seconds limit, int job_rank);

  std::mutex mutex_;
  std::condition_variable wake_;
  bool closing_ = false;
  const char* operation_ = nullptr;  // null between collectives
  const std::string* group_ = nullptr;
  std::chrono::milliseconds waited_{0};
  std::thread thread_;
};

}  // namespace weft::detail
