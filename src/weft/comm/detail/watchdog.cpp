#include "weft/comm/detail/watchdog.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

constexpr std::chrono::milliseconds tick(250);
constexpr std::chrono::milliseconds stalled_after = 2 * tick;
constexpr std::chrono::seconds longest_limit(UINT32_MAX);  // so that it fits in milliseconds

// The text is written only while its length is zero.
std::array<char, 512> explanation;
std::atomic<std::size_t> explanation_length{0};

}  // namespace

Watchdog::Watch::Watch(Watchdog& watchdog, const char* operation, const std::string& group)
    : watchdog_(watchdog) {
  const std::lock_guard lock(watchdog_.mutex_);
  outer_ = std::exchange(watchdog_.host_, {operation, &group, watchdog_.now_});
}

Watchdog::Watch::~Watch() {
  const std::lock_guard lock(watchdog_.mutex_);
  watchdog_.host_ = outer_;
  if (watchdog_.has_explanation_) watchdog_.prepare_explanation(nullptr);
}

Watchdog::Watchdog(std::chrono::seconds limit)
    : limit_(std::min(limit, longest_limit)), thread_(&Watchdog::monitor, this) {}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
    prepare_explanation(nullptr);
  }
  wake_.notify_one();
  thread_.join();
}

void Watchdog::set_rank(int job_rank) {
  const std::lock_guard lock(mutex_);
  who_ = fmt::format("rank {}", job_rank);
}

void Watchdog::watch_device(const char* operation, const std::string* group) {
  const std::lock_guard lock(mutex_);
  device_ = {operation, group, now_};
}

void Watchdog::still_waiting(std::optional<std::chrono::milliseconds>& since, const char* operation,
                             const std::string& group) {
  const std::lock_guard lock(mutex_);
  if (!since) since = now_;
  enforce_limit({operation, &group, *since});
}

void Watchdog::end_job(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  end_job_locked(fmt::format("{}: {}", who_, reason));
}

void Watchdog::explain_termination() {
  const std::size_t length = explanation_length.exchange(0);
  if (length == 0) return;
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, explanation.data(), length);
}

// Counts its own ticks, not the clock, so that a job which is suspended as a whole survives.
void Watchdog::monitor() {
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, tick, [this] { return closing_; })) {
    now_ += tick;
    const bool device_is_older = device_.operation != nullptr &&
                                 (host_.operation == nullptr || device_.since <= host_.since);
    const Wait& oldest = device_is_older ? device_ : host_;
    const bool has_stalled = oldest.operation != nullptr && now_ - oldest.since >= stalled_after;
    prepare_explanation(has_stalled ? &oldest : nullptr);
    if (has_stalled) enforce_limit(oldest);
  }
}

void Watchdog::enforce_limit(const Wait& wait) {
  if (limit_.count() == 0 || now_ - wait.since <= limit_) return;
  end_job_locked(fmt::format(
      "{} waited {} s in {} on group '{}': another rank has stalled, died or gone another way. "
      "Ending the job; if that rank was only slow, raise WEFT_TIMEOUT (seconds)",
      who_, limit_.count(), wait.operation, *wait.group));
}

void Watchdog::prepare_explanation(const Wait* stalled) {
  const bool had_explanation = std::exchange(has_explanation_, stalled != nullptr);
  if (had_explanation == has_explanation_) return;
  explanation_length = 0;
  if (stalled == nullptr) return;
  const std::string text =
      fmt::format("weft: {} got SIGTERM while it waited for other ranks in {} on group '{:.200}'\n",
                  who_, stalled->operation, *stalled->group);
  explanation_length = text.copy(explanation.data(), explanation.size());
}

// NCCL is not aborted first: that would release a fence, and the program would go on with wrong
// data.
void Watchdog::end_job_locked(const std::string& reason) {
  prepare_explanation(nullptr);
  exit_with_error(reason);
}

}  // namespace weft::detail
