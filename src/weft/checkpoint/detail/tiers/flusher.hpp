#pragma once

#include <deque>

#include "weft/checkpoint/detail/series/series_folder.hpp"
#include "weft/checkpoint/detail/tiers/local_checkpoint.hpp"

namespace weft::detail {

/// Copies local checkpoints to the shared folder in the background, one at a time. Calls are
/// collective.
class Flusher {
 public:
  /// After each it writes `history` in the folder, with that one as the last flushed.
  Flusher(SeriesFolder& shared, const LocalHistory& history) : shared_(shared), history_(history) {}

  /// Queues the links that the shared folder lacks. No flush may be under way.
  void add(const LocalChain& chain);

  /// Returns whether none is under way. After an Error the queue is empty.
  bool advance(bool waits);

  /// Local.
  [[nodiscard]] const std::deque<std::shared_ptr<LocalCheckpoint>>& queue() const { return queue_; }

  /// Starts any save in the shared folder that belongs to the history.
  void start(const LocalName& name, Manifest manifest, FolderWriter::WriteFiles write);

 private:
  void start_copy(LocalCheckpoint& checkpoint);
  bool advance_first(bool waits);

  SeriesFolder& shared_;
  const LocalHistory& history_;
  std::deque<std::shared_ptr<LocalCheckpoint>> queue_;
  bool has_started_ = false;
  int repairs_ = 0;
};

}  // namespace weft::detail
