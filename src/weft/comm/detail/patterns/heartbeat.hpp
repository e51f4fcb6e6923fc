#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "weft/comm/communicator.hpp"
#include "weft/core/progress.hpp"

namespace weft::detail {

/// Runs long local work on all ranks. A few times a second they all-reduce their status, which
/// keeps every wait short of the time limit, adds up their progress, and spreads a failure or a
/// stop at once.
class Heartbeat {
 public:
  struct Options {
    bool show_progress = false;
    std::function<bool()> should_stop = nullptr;  ///< Called on all ranks together.
    std::string stop_message = {};
  };

  /// Between two beats. Tests lower it.
  static std::chrono::milliseconds& interval();

  explicit Heartbeat(Communicator ranks) : ranks_(std::move(ranks)) {}
  Heartbeat(Communicator ranks, Options options)
      : ranks_(std::move(ranks)), options_(std::move(options)) {}

  [[nodiscard]] const Communicator& ranks() const { return ranks_; }

  /// Like `Communicator::together`. `work` calls `advance` every megabyte or so; `total_bytes` is
  /// over all ranks, or 0 if it is not known. Collective.
  void run(const std::string& task, std::int64_t total_bytes, const std::function<void()>& work);

  /// Counts more bytes as done. Throws if the work is to be cancelled.
  void advance(std::int64_t bytes = 0);

 private:
  using Clock = std::chrono::steady_clock;

  /// Returns whether any rank is still at work.
  bool reduce_status(bool is_working, bool has_failed);

  Communicator ranks_;
  Options options_;
  std::optional<Progress> progress_;
  std::int64_t done_ = 0;
  Clock::time_point last_beat_;
  bool some_failed_ = false;
  bool is_stopping_ = false;
  bool is_signalled_ = false;
};

}  // namespace weft::detail
