#pragma once

#include <cstdlib>
#include <fstream>
#include <string>

// Lets weft-srun tell a launch that got nowhere, and what to flush after a crash, from one rank.
// A job can do without either, so it may fail.
namespace weft::detail {

inline void tell_launcher(const std::string& event) {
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

/// `local_dir` is empty if it comes from the environment.
inline void note_local_tier(const std::string& series, const std::string& local_dir) {
  if ((series + local_dir).find_first_of("\t\n") == std::string::npos)
    tell_launcher("tier\t" + series + '\t' + local_dir);
}

}  // namespace weft::detail
