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

  /// SIGUSR1 is held back until this call, which follows MPI_Init. MPICH's ch3 sets a handler there
  /// that takes the signal for a dead rank, and then leaves that rank out of sums without an error.
  void take_back_from_mpi();

  [[nodiscard]] bool received() const;

 private:
  void handle(int number, void (*handler)(int), unsigned flags);

  bool catches_;
  bool holds_usr1_ = true;
  bool was_usr1_blocked_ = false;
  struct sigaction usr1_ {};
  std::vector<std::pair<int, struct sigaction>> previous_;
};

}  // namespace weft::detail
