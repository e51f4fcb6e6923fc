#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "weft/data/detail/order/schedule.hpp"

namespace weft::detail {

/// Reads a schedule's steps ahead, on a thread, into a ring of slots. One slot is *lent* to the
/// caller, and those after it fill up in order.
///
/// A small batch that is in memory is read sooner than a thread is woken, and is then in the
/// caller's cache. So unless `is_eager`, the thread works only for a while after a slow read.
class Prefetcher {
 public:
  /// With one slot there is no thread.
  Prefetcher(Schedule& schedule, const std::vector<std::int64_t*>& slots, bool is_eager);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher();

  /// Valid until the next call. Any position will do, but only the following one is read ahead.
  HostBatch take(std::int64_t position);

  /// The slot of the batch that `take` last gave.
  [[nodiscard]] std::size_t lent() const { return lent_; }

  /// Gives that slot other memory, so that the batch is never overwritten.
  void replace_lent(std::int64_t* ids) { slots_[lent_].ids = ids; }

 private:
  struct Slot {
    std::int64_t* ids;
    HostBatch rows = {};
    std::exception_ptr failure = nullptr;
  };

  /// Reads the position `ahead_`, with the lock released.
  void fill(Slot& slot, std::unique_lock<std::mutex>& lock);
  [[nodiscard]] bool wants_to_read() const;
  void work();

  Schedule& schedule_;
  std::vector<Slot> slots_;
  bool is_eager_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t lent_ = 0;
  std::size_t ready_ = 0;
  std::int64_t expected_ = -1;  // the position of the next call
  std::int64_t ahead_ = 0;      // the position to read next
  int credit_ = 0;              // how many more reads the thread takes on
  bool is_reading_ = false;
  bool is_paused_ = true;
  bool is_closing_ = false;
  std::thread thread_;
};

}  // namespace weft::detail
