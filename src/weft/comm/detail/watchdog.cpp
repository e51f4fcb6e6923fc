#include "weft/comm/detail/watchdog.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

namespace weft::detail {

Watchdog::Watch::Watch(Watchdog& watchdog, const char* operation, const std::string& group)
    : watchdog_(watchdog) {
  const std::lock_guard lock(watchdog_.mutex_);
  watchdog_.operation_ = operation;
  watchdog_.group_ = &group;
  watchdog_.waited_ = {};
}

Watchdog::Watch::~Watch() {
  const std::lock_guard lock(watchdog_.mutex_);
  watchdog_.operation_ = nullptr;
}

Watchdog::Watchdog(std::chrono::seconds limit, int job_rank) {
  if (limit.count() > 0) thread_ = std::thread(&Watchdog::patrol, this, limit, job_rank);
}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

// Counts its own ticks, not the clock, so that a job which is suspended as a whole survives.
void Watchdog::patrol(std::chrono::seconds limit, int job_rank) {
  constexpr std::chrono::milliseconds tick(250);
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, tick, [this] { return closing_; })) {
    if (operation_ == nullptr) continue;
    waited_ += tick;
    if (waited_ <= limit) continue;
    const std::string message = fmt::format(
        "weft: rank {} waited {} s in {} on group '{}': another rank has stalled or died. Ending "
        "the job; if that rank was only slow, raise WEFT_TIMEOUT (seconds)\n",
        job_rank, limit.count(), operation_, *group_);
    std::fputs(message.c_str(), stderr);
    std::_Exit(EXIT_FAILURE);
  }
}

}  // namespace weft::detail
