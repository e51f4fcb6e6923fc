#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "weft/core/views.hpp"
#include "weft/data/detail/reading/prefetcher.hpp"
#include "weft/state/state.hpp"

namespace weft::detail {

/// What all loaders share: a position in a schedule, batches that are read ahead, and their copy to
/// a GPU. A batch is one block of words, whatever it holds. Loader explains the calls.
class BatchQueue {
 public:
  /// Collective.
  BatchQueue(Communicator ranks, std::unique_ptr<Schedule> order, int prefetch, const Space& space);
  BatchQueue(const BatchQueue&) = delete;
  BatchQueue& operator=(const BatchQueue&) = delete;
  ~BatchQueue();

  /// False after the last step. The first is collective.
  bool next();
  bool next_local();

  /// The batch that those last gave, and where its words are for kernels.
  [[nodiscard]] const HostBatch& last() const { return last_; }
  [[nodiscard]] const std::int64_t* in_space() { return batch_memory().get(); }
  [[nodiscard]] std::shared_ptr<const void> keep_batch() {
    return prefetcher_ ? batch_memory() : nullptr;
  }

  void require_batch() const;

  /// Of one of this rank's microbatches, within that batch.
  [[nodiscard]] Segment rows_of(std::int64_t microbatch) const;

  void seek(std::int64_t step);
  void describe(State& state, const std::string& name);

  std::unique_ptr<Schedule> schedule;
  std::int64_t position = 0;

 private:
  using Memory = std::shared_ptr<std::int64_t>;

  void allocate_slots();
  [[nodiscard]] Memory new_slot() const;
  [[nodiscard]] Memory new_batch_memory() const;
  Memory& batch_memory();
  void set_kept_batch_aside();
  HostBatch read();
  void advance(const HostBatch& rows);

  Communicator ranks_;
  Space space_;
  int prefetch_;
  HostBatch last_;
  std::int64_t samples_ = 0;  // of its step, over all ranks
  std::vector<Memory> slots_;
  Memory on_device_;
  std::vector<Memory> spares_;
  std::optional<Prefetcher> prefetcher_;
};

}  // namespace weft::detail
