#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>

#include "train/pairs.hpp"
#include "train/report/history.hpp"
#include "train/report/phases.hpp"
#include "weft/mesh/mesh.hpp"

namespace weft::app {

class RunFolder;

inline constexpr const char* report_file_name = "report.html";
inline constexpr int metrics_version = 1;

/// Records that the run made this pack. Local.
void note_pack(const std::filesystem::path& folder, const std::string& fingerprint);

/// Appends one launch to a run's metrics, and keeps its report up to date. Rank 0 writes. A file
/// that cannot be written costs a warning, never the run. Calls are local unless they say
/// otherwise.
class MetricsLog {
 public:
  struct Span {
    std::int64_t first_step = 0;
    std::int64_t total_steps = 0;
    double words_per_step = 0;
    std::string data = {};  ///< This and the next are as in a LaunchRecord.
    std::string from = {};
  };

  MetricsLog(const Runtime& runtime, const Mesh& mesh, const RunFolder& folder, const Span& span);

  /// Takes each step's loss over all ranks.
  void add_step(const Loss& loss);

  /// Records the steps since the last point. `add_step` does so now and then.
  void add_point();

  void note_held_out(const Loss& loss);
  void note_save(double seconds_held_up);

  /// Whether, by this rank's clock, it is time to `add_phases` and `write_report`.
  [[nodiscard]] bool report_is_due() const { return Clock::now() >= next_report_; }

  /// Records every rank's totals since the launch. Collective.
  void add_phases(const PhaseSeconds& mine);

  void write_report();

  /// The last record, and the report. `ending` is "finished", "paused", "signalled" or "failed".
  void end(const char* ending, const std::string& error = "");

 private:
  using Clock = std::chrono::steady_clock;

  template <class Fields>
  void append(const char* event, const Fields& fields);
  void warn_once(const std::string& problem);

  Communicator ranks_;
  const RunFolder& folder_;
  Span span_;
  std::int64_t step_;
  std::int64_t point_step_;
  Loss since_point_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point point_time_ = start_;
  Clock::time_point next_report_;
  bool has_warned_ = false;
};

}  // namespace weft::app
