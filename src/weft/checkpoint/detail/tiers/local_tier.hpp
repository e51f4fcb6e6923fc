#pragma once

#include "weft/checkpoint/detail/tiers/flusher.hpp"
#include "weft/checkpoint/detail/tiers/inventory.hpp"
#include "weft/checkpoint/detail/tiers/local_writer.hpp"

namespace weft::detail {

/// The local checkpoints of a series. It keeps the newest chain and what is being flushed, and
/// removes the rest only once a new checkpoint would outlive the loss of a node. Calls are
/// collective unless they say otherwise, and throw on all ranks.
class LocalTier {
 public:
  /// Null if neither the options nor the environment give a local folder.
  static std::unique_ptr<LocalTier> open(const Communicator& ranks, SeriesFolder& shared,
                                         const CheckpointsOptions& options);

  LocalTier(const Communicator& ranks, SeriesFolder& shared, const std::filesystem::path& local_dir,
            const CheckpointsOptions& options);
  LocalTier(const LocalTier&) = delete;
  LocalTier& operator=(const LocalTier&) = delete;

  /// Flushes the last checkpoint and clears the stores, and ends the job if that fails. With an
  /// exception on its way, it leaves them as they are.
  ~LocalTier();

  // These three are local.
  [[nodiscard]] const Stores& stores() const { return stores_; }
  [[nodiscard]] bool has_chain() const;  ///< Whether an increment could follow the last save.
  [[nodiscard]] bool flushes_next() const {
    return flush_every_ > 0 && count_ + 1 - count_at_flush_ >= flush_every_;
  }

  /// Throws unless `step` may be saved next. No save may be under way.
  void require_next(std::int64_t step);

  /// Rank 0 runs `then` once it is complete, unless it has had to go to the shared folder.
  void start_save(std::int64_t step, Manifest manifest, Snapshot& snapshot, bool must_flush,
                  FolderWriter::Then then);

  /// Each returns whether none is under way.
  bool advance_save(bool waits);
  bool advance_flush(bool waits);

  /// As `Checkpoints::flush`. No save may be under way.
  void flush();

  /// After a restore, of these links or, with none, from the shared folder. It restores their
  /// redundancy.
  void go_on_from(LocalInventory& inventory, LocalChain chain);

 private:
  enum class Stage { idle, writing, falling_back, pruning };

  void inherit(LocalInventory& inventory, LocalChain chain);
  void begin_history();
  void flush_earlier_job();
  bool advance_writing(bool waits);
  void fall_back(const Error& error);
  void start_pruning();
  [[nodiscard]] std::set<std::string> names_in_use() const;
  void close();

  Communicator ranks_;
  SeriesFolder& shared_;
  int flush_every_;
  Stores stores_;
  LocalHistory history_;
  LocalChain chain_;
  std::optional<std::int64_t> newest_;  // once it has saved or restored
  bool has_begun_history_ = false;
  bool may_clear_ = false;
  bool is_failing_ = false;
  std::int64_t count_ = 0;
  std::int64_t count_at_flush_ = 0;

  // Of the save that is under way.
  Stage stage_ = Stage::idle;
  LocalName name_;
  Manifest manifest_;
  Snapshot* snapshot_ = nullptr;
  bool is_increment_ = false;
  bool is_to_flush_ = false;
  FolderWriter::Then then_;

  int exceptions_at_start_ = std::uncaught_exceptions();
  Flusher flusher_{shared_, history_};
  LocalWriter writer_;
  BackgroundTask pruning_;
};

}  // namespace weft::detail
