#include "weft/comm/detail/patterns/heartbeat.hpp"

#include <array>
#include <utility>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/waiting.hpp"

namespace weft::detail {
namespace {

struct Cancelled : std::exception {};

}  // namespace

// Ranks leave an all-reduce together, so they also come to the next one at about the same time.
std::chrono::milliseconds& Heartbeat::interval() {
  static std::chrono::milliseconds time(250);
  return time;
}

void Heartbeat::run(const std::string& task, std::int64_t total_bytes,
                    const std::function<void()>& work) {
  if (options_.show_progress && ranks_.rank() == 0) progress_.emplace(task, total_bytes);
  done_ = 0;
  some_failed_ = false;
  last_beat_ = Clock::now();
  // A rank that waits goes on beating, and hears of a signal to any other.
  std::function<void()> before = std::exchange(while_waiting(), [this] {
    advance();
    if (is_signalled_) stop_signal_received() = true;
  });
  const std::exception_ptr failure = failure_of([&] {
    try {
      work();
    } catch (const Cancelled&) {
      return;  // the reason is another rank's to tell
    }
  });
  while_waiting() = std::move(before);
  while (reduce_status(false, failure != nullptr)) {
  }
  progress_.reset();
  ranks_.throw_if_any_failed(failure);
  ranks_.together([&] {
    if (is_stopping_) throw Error(Error::Kind::stopped, options_.stop_message);
  });
}

void Heartbeat::advance(std::int64_t bytes) {
  done_ += bytes;
  if (Clock::now() - last_beat_ < interval()) return;
  reduce_status(true, false);
  if (some_failed_ || is_stopping_) throw Cancelled();
}

bool Heartbeat::reduce_status(bool is_working, bool has_failed) {
  const bool wants_stop = options_.should_stop && options_.should_stop();
  std::array<std::int64_t, 5> sums{is_working ? 1 : 0, has_failed ? 1 : 0, wants_stop ? 1 : 0,
                                   stop_signal_received() ? 1 : 0, done_};
  ranks_.all_reduce(std::span(sums), Reduction::sum);
  const auto [working, failed, stopping, signalled, done] = sums;
  is_signalled_ = signalled > 0;
  some_failed_ = failed > 0;
  is_stopping_ = is_stopping_ || stopping > 0;
  if (progress_ && progress_->due()) progress_->show(done, fmt::format("{} MB", done / 1'000'000));
  last_beat_ = Clock::now();
  return working > 0;
}

}  // namespace weft::detail
