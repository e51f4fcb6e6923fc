#include "weft/data/detail/reading/prefetcher.hpp"

namespace weft::detail {
namespace {

// A read from a disk or a network takes longer than this.
constexpr std::chrono::microseconds slow_read(200);
constexpr int reads_after_slow_one = 64;

}  // namespace

Prefetcher::Prefetcher(Schedule& schedule, const std::vector<std::int64_t*>& slots, bool is_eager)
    : schedule_(schedule), is_eager_(is_eager) {
  for (std::int64_t* ids : slots) slots_.push_back({ids});
  if (slots_.size() > 1) thread_ = std::thread([this] { work(); });
}

Prefetcher::~Prefetcher() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

HostBatch Prefetcher::take(std::int64_t position) {
  std::unique_lock lock(mutex_);
  if (position != expected_) {
    is_paused_ = true;
    changed_.wait(lock, [&] { return !is_reading_; });
    ready_ = 0;
    ahead_ = position;
  }
  changed_.wait(lock, [&] { return ready_ > 0 || !is_reading_; });
  if (ready_ > 0) {
    lent_ = (lent_ + 1) % slots_.size();
    --ready_;
  } else {
    fill(slots_[lent_], lock);
  }
  expected_ = schedule_.upcoming(schedule_.after(position));
  is_paused_ = false;
  const Slot& slot = slots_[lent_];
  const bool wakes_thread = wants_to_read();
  lock.unlock();
  if (wakes_thread) changed_.notify_all();
  if (slot.failure) std::rethrow_exception(slot.failure);
  return slot.rows;
}

void Prefetcher::fill(Slot& slot, std::unique_lock<std::mutex>& lock) {
  const std::int64_t position = ahead_;
  is_reading_ = true;
  lock.unlock();
  const auto start = std::chrono::steady_clock::now();
  slot.failure = failure_of([&] { slot.rows = schedule_.read(position, slot.ids); });
  const bool was_slow = std::chrono::steady_clock::now() - start > slow_read;
  lock.lock();
  is_reading_ = false;
  ahead_ = schedule_.upcoming(schedule_.after(position));
  credit_ = was_slow ? reads_after_slow_one : std::max(credit_ - 1, 0);
}

bool Prefetcher::wants_to_read() const {
  return (is_eager_ || credit_ > 0) && !is_paused_ && !is_reading_ && ready_ + 1 < slots_.size() &&
         ahead_ < schedule_.end;
}

void Prefetcher::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_closing_ || wants_to_read(); });
    if (is_closing_) return;
    fill(slots_[(lent_ + 1 + ready_) % slots_.size()], lock);
    ++ready_;
    changed_.notify_all();
  }
}

}  // namespace weft::detail
