#pragma once

#include <csignal>
#include <utility>
#include <vector>

namespace weft::detail {

/// Signal handlers for as long as it lives. A SIGTERM always names an operation that has stalled.
class StopSignals {
 public:
  /// With `catches`, SIGUSR1, SIGTERM and a first SIGINT set a flag in place of ending the process.
  /// Without, handlers that the application has set are left alone.
  explicit StopSignals(bool catches);
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  [[nodiscard]] bool received() const;

 private:
  void handle(int number, void (*handler)(int), unsigned flags);

  bool catches_;
  std::vector<std::pair<int, struct sigaction>> previous_;
};

}  // namespace weft::detail
