#pragma once

#include <cstdlib>
#include <fstream>

// Lets weft-srun tell a launch that got nowhere, from one rank. That only saves requeues, so it may
// fail.
namespace weft::detail {

inline void tell_launcher(const char* event) {
  if (const char* const path = std::getenv("WEFT_PROGRESS_FILE"))
    std::ofstream(path, std::ios::app) << event << '\n';
}

/// From now on, only `note_work_kept` counts as progress.
inline void note_work_begun() {
  tell_launcher("opened");
}

inline void note_work_kept() {
  tell_launcher("advanced");
}

}  // namespace weft::detail
