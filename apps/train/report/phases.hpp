#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <optional>

namespace weft::app {

enum class Phase : std::size_t { load, sample, plan, pull, gradients, update, agree, save };

inline constexpr std::array phase_names{"load",      "sample", "plan",  "pull",
                                        "gradients", "update", "agree", "save"};

using PhaseSeconds = std::array<double, phase_names.size()>;

/// Adds up this rank's time by phase, and shows each phase to Kokkos Tools as a region. It never
/// fences, so on a GPU a kernel counts for the phase that next waits for it. Local.
class PhaseClock {
 public:
  PhaseClock() = default;
  PhaseClock(const PhaseClock&) = delete;
  PhaseClock& operator=(const PhaseClock&) = delete;
  ~PhaseClock() { pause(); }

  /// Ends the phase before.
  void enter(Phase phase);
  void pause();

  /// Of the phases that have ended.
  [[nodiscard]] const PhaseSeconds& seconds() const { return seconds_; }

 private:
  PhaseSeconds seconds_{};
  std::optional<Phase> current_;
  std::chrono::steady_clock::time_point entered_;
};

}  // namespace weft::app
