#pragma once

#include "weft/checkpoint/detail/saving/folder_writer.hpp"
#include "weft/checkpoint/detail/series/retention.hpp"
#include "weft/checkpoint/series.hpp"
#include "weft/core/detail/io/output/folder_lock.hpp"

namespace weft::detail {

/// The folder of a series that all ranks see: its lock, its steps, and the saves into it. Calls are
/// collective unless they say otherwise.
class SeriesFolder {
 public:
  /// What is wrong with each step, from the newest back.
  using Faults = std::map<std::int64_t, std::string, std::greater<>>;

  SeriesFolder(const Communicator& ranks, const std::filesystem::path& folder,
               const CheckpointsOptions& options);

  // These four are local. Only rank 0 can tell that the lock is lost.
  [[nodiscard]] const std::filesystem::path& path() const { return folder_; }
  [[nodiscard]] std::filesystem::path path_of(std::int64_t step) const;
  [[nodiscard]] bool keeps_for_good(std::int64_t step) const {
    return retention_.keeps_for_good(step);
  }
  void check_lock() const;

  [[nodiscard]] std::vector<std::int64_t> steps() const;

  /// Of the steps, or -1.
  [[nodiscard]] std::int64_t newest() const;

  /// Whether that step is there, with the manifest that has this checksum.
  [[nodiscard]] bool holds(std::int64_t step, const std::string& checksum) const;

  /// Throws unless this job still has the folder, and no later step is in it.
  void require_next(std::int64_t step);

  /// After a restore: renames the damaged steps that it passed over, and reports their reasons.
  void set_aside(const Faults& damaged, std::int64_t restored);

  // As a FolderWriter's. They then remove what is no longer to be kept.
  void save(std::int64_t step, const CheckpointDraft& draft, FolderWriter::Then then);
  void start(std::int64_t step, Manifest manifest, FolderWriter::WriteFiles write,
             FolderWriter::Then then);
  bool advance(bool waits) { return writer_.advance(waits); }

 private:
  void read_folder();
  FolderWriter::Then after_save(std::int64_t step, FolderWriter::Then then);

  Communicator ranks_;
  std::filesystem::path folder_;

  // Rank 0's, whose thread changes them while a save is under way.
  std::unique_ptr<FolderLock> lock_;
  std::int64_t newest_ = -1;
  Retention retention_;
  bool has_saved_ = false;

  FolderWriter writer_;  // last, so that it finishes under the lock
};

}  // namespace weft::detail
