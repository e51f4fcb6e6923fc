#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "train/report/phases.hpp"

namespace weft::app {

inline constexpr const char* metrics_file_name = "metrics.jsonl";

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
  std::string data;    ///< The packed folder, if it is not the run's own.
  std::string from;    ///< The model that the run started from, if any.
  std::string ending;  ///< Empty if it is still going, or was killed.
  std::string error;
  std::optional<std::int64_t> keep_last;  ///< Older versions of Weft did not record it.
  std::int64_t keep_every = 0;
  std::vector<Point> points;
  std::map<std::int64_t, double> held_out_losses;  ///< By step.
  std::vector<PhaseSeconds> phases;                ///< By rank.
};

struct History {
  std::vector<LaunchRecord> launches;  ///< Oldest first.
  std::set<std::string> packs;         ///< The fingerprints of those that the run made.
  bool is_foreign = false;             ///< It has whole lines, and none is a record of Weft's.
};

/// Lines that it cannot use are passed over, since a crash may cut one short. Local.
History read_history(const std::filesystem::path& path);

/// That of the run in this folder. It is empty if there is none, or it cannot be read. Local.
History history_of_run(const std::filesystem::path& folder);

}  // namespace weft::app
