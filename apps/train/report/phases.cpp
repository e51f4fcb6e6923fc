#include "train/report/phases.hpp"

#include <Kokkos_Core.hpp>
#include <string>

namespace weft::app {

void PhaseClock::enter(Phase phase) {
  pause();
  if (Kokkos::Profiling::profileLibraryLoaded()) {
    Kokkos::Profiling::pushRegion(std::string("weft::train::") +
                                  phase_names.at(static_cast<std::size_t>(phase)));
  }
  current_ = phase;
  entered_ = std::chrono::steady_clock::now();
}

void PhaseClock::pause() {
  if (!current_) return;
  seconds_.at(static_cast<std::size_t>(*current_)) +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - entered_).count();
  current_.reset();
  if (Kokkos::Profiling::profileLibraryLoaded()) Kokkos::Profiling::popRegion();
}

}  // namespace weft::app
