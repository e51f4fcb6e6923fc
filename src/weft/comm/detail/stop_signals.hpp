#pragma once

#include <array>
#include <csignal>

namespace weft::detail {

/// While it lives, SIGUSR1, SIGTERM and a first SIGINT set a flag in place of ending the process.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  [[nodiscard]] static bool received();

 private:
  static constexpr std::array numbers{SIGUSR1, SIGTERM, SIGINT};
  std::array<struct sigaction, numbers.size()> previous_{};
};

}  // namespace weft::detail
