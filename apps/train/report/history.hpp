#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "train/report/phases.hpp"

namespace weft::app {

/// What later launches must know of one's use of the run's folder.
struct FolderRecord {
  std::optional<std::int64_t> keep_last;  ///< Older versions of Weft did not record it.
  std::int64_t keep_every = 0;
  std::string packed;  ///< The fingerprint of the pack that it made, if any.
};

/// What a run's metrics say of one launch.
struct LaunchRecord {
  struct Point {
    std::int64_t step = 0;
    std::optional<double> loss;
    double words_per_second = 0;
  };

  std::int64_t first_step = 0;
  std::int64_t last_step = 0;
  std::int64_t total_steps = 0;
  std::int64_t ranks = 0;
  double start_time = 0;
  double seconds = 0;
  std::string mesh;
  std::string kernels;
  std::string ending;  ///< Empty if it is still going, or was killed.
  std::string error;
  FolderRecord folder;
  std::vector<Point> points;
  std::vector<PhaseSeconds> phases;  ///< By rank.
};

/// The launches of a metrics file, oldest first. Lines that it cannot use are passed over, since a
/// crash may cut one short. Local.
std::vector<LaunchRecord> read_history(const std::filesystem::path& path);

}  // namespace weft::app
