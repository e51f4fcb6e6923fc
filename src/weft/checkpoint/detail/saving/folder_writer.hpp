#pragma once

#include <functional>
#include <optional>

#include "weft/checkpoint/detail/saving/background_task.hpp"
#include "weft/checkpoint/detail/saving/draft.hpp"
#include "weft/checkpoint/detail/saving/shard_writer.hpp"
#include "weft/core/detail/io/output/staging.hpp"

namespace weft::detail {

/// Makes checkpoints appear, one at a time, in a folder that all ranks see. Calls are collective,
/// and throw on all ranks.
///
/// Threads never communicate. So a save in the background has two stages, and the ranks agree on
/// the end of each: all write their files, and then rank 0 writes the manifest and renames the
/// folder.
class FolderWriter {
 public:
  /// Writes and syncs this rank's files in a hidden folder.
  using WriteFiles = std::function<FileRecords(const std::filesystem::path&)>;

  /// Rank 0 runs it once the checkpoint has appeared.
  using Then = std::function<void(const Manifest&)>;

  /// With `check_lock`, the folder is locked and recovered, and rank 0 runs it before each change.
  explicit FolderWriter(Communicator ranks, std::function<void()> check_lock = nullptr)
      : ranks_(std::move(ranks)), check_lock_(std::move(check_lock)) {}
  FolderWriter(const FolderWriter&) = delete;
  FolderWriter& operator=(const FolderWriter&) = delete;

  /// As a CheckpointWriter's.
  ~FolderWriter();

  // No save may be under way. `start` runs its functions on a thread.
  void save(const std::filesystem::path& folder, const CheckpointDraft& draft, const Then& then);
  void start(const std::filesystem::path& folder, Manifest manifest, WriteFiles write, Then then);

  /// Returns whether no save is under way.
  bool advance(bool waits);

  /// Local.
  [[nodiscard]] bool is_idle() const { return stage_ == Stage::idle; }

 private:
  enum class Stage { idle, writing, committing };

  void make_hidden_folder(const std::filesystem::path& folder);
  void agree(const std::exception_ptr& failure, bool is_of_first_rank);
  void commit(const Then& then);

  Communicator ranks_;
  std::function<void()> check_lock_;
  Manifest manifest_;
  FileRecords records_;
  std::optional<StagedDirectory> staged_;  // rank 0's
  std::filesystem::path partial_;
  Then then_;
  Stage stage_ = Stage::idle;
  int exceptions_at_start_ = std::uncaught_exceptions();
  BackgroundTask task_;
};

}  // namespace weft::detail
