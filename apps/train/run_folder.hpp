#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "train/report/history.hpp"
#include "train/retention.hpp"
#include "weft/checkpoint/series.hpp"
#include "weft/data/pack.hpp"

namespace weft::app {

/// Decides what in `--out` is this run's to replace or to prune, by the metrics of its earlier
/// launches. What they do not show to be the run's is kept. Calls are collective, unless they say
/// otherwise.
class RunFolder {
 public:
  /// Locks the folder. Which checkpoints to keep is taken from `given`, and not from `saving`.
  RunFolder(const Mesh& mesh, std::filesystem::path path, const GivenRetention& given,
            CheckpointsOptions saving);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  /// Lets go of the folder, and removes it if it was made for nothing. Collective, except while an
  /// exception passes, which leaves the local tier as it is.
  ~RunFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path vectors() const;
  [[nodiscard]] Checkpoints& checkpoints() { return *checkpoints_; }
  [[nodiscard]] const Retention& retention() const { return retention_; }

  /// Whether an earlier launch with a local tier did not end cleanly.
  [[nodiscard]] bool had_local_checkpoints() const { return ranks_.any(had_local_checkpoints_); }

  /// In either tier.
  [[nodiscard]] bool has_no_checkpoints() const;

  /// Refuses vectors and metrics that no earlier launch wrote.
  void claim_files();

  /// Packs the text into the folder. Until there is a checkpoint, it replaces the run's own pack.
  Tokens pack(const Runtime& runtime, const std::filesystem::path& text, PackOptions options);

  /// For a resume that is refused: removes the pack that it made. Local.
  void take_back_pack();

  /// For a failure that all ranks have: flushes what was saved, and clears the local tier. Only
  /// the destructor may follow.
  void close();

  /// Both throw on rank 0 if writing would harm another job's work. Local.
  void check_lock() const { checkpoints_->check_lock(); }
  void check_vectors() const;

 private:
  void let_go();
  [[nodiscard]] bool has_own_pack() const;

  Communicator ranks_;
  std::filesystem::path path_;
  Retention retention_;
  std::optional<Checkpoints> checkpoints_;

  // The rest is rank 0's.
  History earlier_;
  bool had_local_checkpoints_ = false;
  std::vector<std::filesystem::path> absent_;  // folders, the innermost first
  std::vector<std::filesystem::path> packed_files_;
  std::optional<std::filesystem::file_time_type> vectors_time_;
};

}  // namespace weft::app
