#include "weft/data/detail/reading/batch_queue.hpp"

#include <algorithm>
#include <utility>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"

namespace weft::detail {
namespace {

/// Lets the plan differ from a checkpoint's in the steps that are still to come.
SettingJudge judge_of_plan(std::string plan, std::int64_t stride) {
  return [plan = std::move(plan), stride](const std::string& key, const SharedValues& saved) {
    // A State may have been nested since, which lengthens its keys.
    const auto stored = saved.common.find(key.substr(0, key.rfind('.')) + ".position");
    const std::int64_t* const position =
        stored == saved.common.end() ? nullptr : std::get_if<std::int64_t>(&stored->second);
    if (position == nullptr || *position < 0) return std::optional<std::string>("");
    return change_of_past(saved.settings.at(key), plan, divide_up(*position, stride));
  };
}

}  // namespace

BatchQueue::BatchQueue(Communicator ranks, std::unique_ptr<Schedule> order, int prefetch,
                       const Space& space)
    : schedule(std::move(order)), ranks_(std::move(ranks)), space_(space), prefetch_(prefetch) {
  ranks_.together([&] {
    if (prefetch < 0 || prefetch > 1024)
      bad_input("loader: prefetch is {}; use 0 to 1024", prefetch);
    allocate_slots();
  });
}

BatchQueue::~BatchQueue() {
  wait_for_kernels(space_);
}

void BatchQueue::allocate_slots() {
  slots_.clear();
  spares_.clear();
  std::vector<std::int64_t*> addresses;
  for (int slot = 0; slot <= prefetch_; ++slot)
    addresses.push_back(slots_.emplace_back(new_slot()).get());
  if (!space_is_host) on_device_ = new_batch_memory();
  prefetcher_.emplace(*schedule, addresses, !space_is_host);
}

BatchQueue::Memory BatchQueue::new_slot() const {
  const auto buffer = std::make_shared<PinnedBuffer>("weft::loader::slot");
  return {buffer, reinterpret_cast<std::int64_t*>(buffer->at_least(schedule->most_words() * 8))};
}

BatchQueue::Memory BatchQueue::new_batch_memory() const {
  if (space_is_host) return new_slot();
  const auto view = std::make_shared<Vector<std::int64_t>>(
      allocate<std::int64_t>("weft::loader::batch", schedule->most_words()));
  return {view, view->data()};
}

BatchQueue::Memory& BatchQueue::batch_memory() {
  return space_is_host ? slots_[prefetcher_->lent()] : on_device_;
}

/// Swaps the last batch's memory for some that nobody keeps, if somebody keeps that.
void BatchQueue::set_kept_batch_aside() {
  constexpr std::size_t most_spares = 8;
  Memory& memory = batch_memory();
  if (memory.use_count() == 1) return;
  const auto free = std::find_if(spares_.begin(), spares_.end(),
                                 [](const Memory& spare) { return spare.use_count() == 1; });
  std::swap(memory, free != spares_.end() ? *free : spares_.emplace_back(new_batch_memory()));
  if (spares_.size() > most_spares) spares_.erase(spares_.begin());
  if (space_is_host) prefetcher_->replace_lent(memory.get());
}

HostBatch BatchQueue::read() {
  samples_ = 0;
  if (!prefetcher_) allocate_slots();  // which has failed before
  set_kept_batch_aside();
  const HostBatch rows = prefetcher_->take(schedule->upcoming(position));
  if (rows.words <= schedule->most_words()) return rows;
  prefetcher_.reset();
  schedule->make_room(rows.words + rows.words / 2);
  return read();
}

void BatchQueue::advance(const HostBatch& rows) {
  position = schedule->upcoming(position);
  samples_ = schedule->after(position) - position;
  position += samples_;
  if (!space_is_host && rows.words > 0) {
    const auto words = static_cast<std::size_t>(rows.words);
    Kokkos::deep_copy(space_, Vector<std::int64_t>(on_device_.get(), words),
                      HostSpan<const std::int64_t>(rows.ids, words));
  }
  last_ = rows;
}

bool BatchQueue::next() {
  const ProfileRegion region("weft::data::next_batch");
  if (schedule->upcoming(position) >= schedule->end) return false;
  wait_for_kernels(space_);  // a kernel or a copy may still be reading the last slot
  HostBatch rows;
  ranks_.together([&] { rows = read(); });
  advance(rows);
  return true;
}

bool BatchQueue::next_local() {
  const ProfileRegion region("weft::data::next_batch");
  if (schedule->upcoming(position) >= schedule->end) return false;
  advance(read());
  return true;
}

void BatchQueue::require_batch() const {
  if (samples_ == 0) bad_input("loader: there is no batch; call next first");
}

Segment BatchQueue::rows_of(std::int64_t microbatch) const {
  const auto [first, count] = schedule->own_microbatches;
  if (microbatch < first || microbatch >= first + count) {
    bad_input(
        "loader: this rank has {} microbatches from number {}, and not {}; ask for "
        "those that microbatches() gives",
        count, first, microbatch);
  }
  require_batch();
  const std::int64_t start = schedule->start_of(microbatch, samples_);
  return {start - schedule->start_of(first, samples_),
          schedule->start_of(microbatch + 1, samples_) - start};
}

void BatchQueue::seek(std::int64_t step) {
  ranks_.require_same("loader: the step to seek", std::to_string(step));
  ranks_.together([&] {
    const std::int64_t most = schedule->step_at(schedule->end);
    if (step < 0 || step > most) bad_input("loader: cannot seek step {}; use 0 to {}", step, most);
  });
  position = std::min(step * schedule->stride, schedule->end);
}

void BatchQueue::describe(State& state, const std::string& name) {
  state.add(name + ".position", position);
  for (const auto& [key, value] : schedule->settings) {
    state.require(fmt::format("{}.{}", name, key), value);
    if (key != "data" || !schedule->plan_may_change) continue;
    contents_of(state).judges.emplace_back(name + ".data", judge_of_plan(value, schedule->stride));
  }
  if (schedule->training) state.record(name, "masking", schedule->masks);
  if (schedule->microbatches > 0) {
    state.record(name, "microbatch size",
                 fmt::format("{}", static_cast<double>(schedule->stride) /
                                       static_cast<double>(schedule->microbatches)));
  }
}

}  // namespace weft::detail
