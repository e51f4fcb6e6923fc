#pragma once

#include <functional>
#include <future>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// File work on a thread, which never communicates. It is joined on destruction, so declare it
/// after what it uses.
class BackgroundTask {
 public:
  /// The one before must have been joined.
  void start(std::function<void()> work) {
    unstarted_ = failure_of([&] { thread_ = std::async(std::launch::async, std::move(work)); });
  }

  [[nodiscard]] bool is_busy() const {
    return thread_.valid() &&
           thread_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
  }

  [[nodiscard]] bool is_joined() const { return !thread_.valid() && !unstarted_; }

  /// Waits for it, and returns what it threw, if anything.
  [[nodiscard]] std::exception_ptr join() {
    if (!thread_.valid()) return std::exchange(unstarted_, nullptr);
    return failure_of([&] { thread_.get(); });
  }

 private:
  std::exception_ptr unstarted_;
  std::future<void> thread_;
};

}  // namespace weft::detail
