#include "weft/data/loader.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/data/detail/order/schedule.hpp"
#include "weft/data/detail/reading/prefetcher.hpp"

namespace weft {
namespace {

/// Lets the plan differ from a checkpoint's in the steps that are still to come.
detail::SettingJudge judge_of_plan(std::string plan, std::int64_t stride) {
  return
      [plan = std::move(plan), stride](const std::string& key, const detail::SharedValues& saved) {
        // A State may have been nested since, which lengthens its keys.
        const auto stored = saved.common.find(key.substr(0, key.rfind('.')) + ".position");
        const std::int64_t* const position =
            stored == saved.common.end() ? nullptr : std::get_if<std::int64_t>(&stored->second);
        if (position == nullptr || *position < 0) return std::optional<std::string>("");
        return detail::change_of_past(saved.settings.at(key), plan,
                                      detail::divide_up(*position, stride));
      };
}

}  // namespace

struct Loader::Impl {
  using Memory = std::shared_ptr<std::int64_t>;
  static constexpr std::size_t most_spares = 8;

  Impl(Communicator group, std::unique_ptr<detail::Schedule> order, int prefetch,
       const Space& copies_on)
      : ranks(std::move(group)), space(copies_on), schedule(std::move(order)) {
    ranks.together([&] {
      if (prefetch < 0 || prefetch > 1024) {
        detail::bad_input("loader: prefetch is {}; use 0 to 1024", prefetch);
      }
      std::vector<std::int64_t*> addresses;
      for (int slot = 0; slot <= prefetch; ++slot)
        addresses.push_back(slots.emplace_back(new_slot()).get());
      if (!space_is_host) on_device = new_batch_memory();
      prefetcher.emplace(*schedule, addresses, !space_is_host);
    });
  }

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { detail::wait_for_kernels(space); }

  [[nodiscard]] std::int64_t capacity() const { return schedule->most_words(); }

  [[nodiscard]] Memory new_slot() const {
    const auto buffer = std::make_shared<detail::PinnedBuffer>("weft::loader::slot");
    return {buffer, reinterpret_cast<std::int64_t*>(buffer->at_least(capacity() * 8))};
  }

  [[nodiscard]] Memory new_batch_memory() const {
    if (space_is_host) return new_slot();
    const auto view = std::make_shared<Vector<std::int64_t>>(
        allocate<std::int64_t>("weft::loader::batch", capacity()));
    return {view, view->data()};
  }

  Memory& batch_memory() { return space_is_host ? slots[prefetcher->lent()] : on_device; }

  /// Swaps the last batch's memory for some that nobody keeps, if somebody keeps that.
  void set_kept_batch_aside() {
    Memory& memory = batch_memory();
    if (memory.use_count() == 1) return;
    const auto free = std::find_if(spares.begin(), spares.end(),
                                   [](const Memory& spare) { return spare.use_count() == 1; });
    std::swap(memory, free != spares.end() ? *free : spares.emplace_back(new_batch_memory()));
    if (spares.size() > most_spares) spares.erase(spares.begin());
    if (space_is_host) prefetcher->replace_lent(memory.get());
  }

  [[nodiscard]] std::int64_t upcoming() const { return schedule->upcoming(position); }

  detail::HostBatch read() {
    samples = 0;
    set_kept_batch_aside();
    return prefetcher->take(upcoming());
  }

  Batch advance(const detail::HostBatch& rows) {
    position = upcoming();
    samples = schedule->after(position) - position;
    position += samples;
    const auto count = static_cast<std::size_t>(rows.count);
    const auto width = static_cast<std::size_t>(schedule->block_size);
    if (!space_is_host && rows.words > 0) {
      const auto words = static_cast<std::size_t>(rows.words);
      Kokkos::deep_copy(space, Vector<std::int64_t>(on_device.get(), words),
                        detail::HostSpan<const std::int64_t>(rows.ids, words));
    }
    on_host = rows.ids;
    batch = {Matrix<const std::int64_t>(batch_memory().get(), count, width), rows.first_sample};
    return batch;
  }

  void require_batch() const {
    if (samples == 0) detail::bad_input("loader: there is no batch; call next first");
  }

  /// Of some of the last batch's rows, which have the `cu_seqlens` of this number.
  [[nodiscard]] TrainingBatch for_training(const Batch& rows, std::int64_t list) const {
    if (!schedule->training)
      detail::bad_input("loader: its batches are only tokens; make it with for_training");
    require_batch();
    const detail::TrainingLayout& layout = *schedule->training;
    const std::int64_t* const block = batch.tokens.data();
    const std::int64_t first =
        (rows.first_sample - batch.first_sample) * (schedule->block_size - 1);
    const std::size_t count = rows.tokens.extent(0);
    const std::size_t width = rows.tokens.extent(1) - 1;
    const auto ids_at = [&](std::int64_t word) {
      return Matrix<const std::int64_t>(block + word + first, count, width);
    };
    const auto& own = reinterpret_cast<const detail::SequenceList*>(on_host + layout.lists)[list];
    return {ids_at(layout.inputs),
            ids_at(layout.targets),
            ids_at(layout.position_ids),
            Matrix<const float>(reinterpret_cast<const float*>(block + layout.loss_mask) + first,
                                count, width),
            Vector<const std::int32_t>(
                reinterpret_cast<const std::int32_t*>(block + layout.cu_seqlens) + own.first,
                static_cast<std::size_t>(own.sequences + 1)),
            own.longest};
  }

  Communicator ranks;
  Space space;
  std::unique_ptr<detail::Schedule> schedule;
  std::int64_t position = 0;
  Batch batch;                            // the last
  std::int64_t samples = 0;               // of its step, over all ranks
  const std::int64_t* on_host = nullptr;  // its slot
  std::vector<Memory> slots;
  Memory on_device;
  std::vector<Memory> spares;
  std::optional<detail::Prefetcher> prefetcher;
};

Loader::Loader(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Loader::Loader(const Communicator& ranks, const Tokens& tokens, const LoaderOptions& options,
               const Space& space)
    : Loader(ranks, Mix{{tokens}}, options, space) {}

Loader::Loader(const Communicator& ranks, const Mix& mix, const LoaderOptions& options,
               const Space& space)
    : Loader(std::make_unique<Impl>(ranks, detail::elastic_schedule(ranks, mix, options),
                                    options.prefetch, space)) {}

Loader Loader::in_litgpt_order(const Communicator& ranks, const Mix& mix,
                               const LitGptOptions& options, const Space& space) {
  return Loader(std::make_unique<Impl>(ranks, detail::litgpt_schedule(ranks, mix, options),
                                       options.prefetch, space));
}

Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

std::optional<Batch> Loader::next() {
  const detail::ProfileRegion region("weft::data::next_batch");
  if (impl_->upcoming() >= impl_->schedule->end) return std::nullopt;
  detail::wait_for_kernels(impl_->space);  // a kernel or a copy may still be reading the last slot
  detail::HostBatch rows;
  impl_->ranks.together([&] { rows = impl_->read(); });
  return impl_->advance(rows);
}

std::optional<Batch> Loader::next_local() {
  const detail::ProfileRegion region("weft::data::next_batch");
  if (impl_->upcoming() >= impl_->schedule->end) return std::nullopt;
  return impl_->advance(impl_->read());
}

Segment Loader::microbatches() const {
  return impl_->schedule->own_microbatches;
}

Batch Loader::microbatch(std::int64_t number) const {
  const auto [first, count] = microbatches();
  if (number < first || number >= first + count) {
    detail::bad_input(
        "loader: this rank has {} microbatches from number {}, and not {}; ask for "
        "those that microbatches() gives",
        count, first, number);
  }
  impl_->require_batch();
  const auto row_of = [&](std::int64_t microbatch) {
    return impl_->schedule->start_of(microbatch, impl_->samples) -
           impl_->schedule->start_of(first, impl_->samples);
  };
  const Batch& batch = impl_->batch;
  return {
      Matrix<const std::int64_t>(batch.tokens.data() + row_of(number) * impl_->schedule->block_size,
                                 static_cast<std::size_t>(row_of(number + 1) - row_of(number)),
                                 batch.tokens.extent(1)),
      batch.first_sample + row_of(number)};
}

TrainingBatch Loader::for_training() const {
  return impl_->for_training(impl_->batch, 0);
}

TrainingBatch Loader::for_training(std::int64_t microbatch) const {
  const Batch rows = this->microbatch(microbatch);
  return impl_->for_training(rows, 1 + microbatch - microbatches().offset);
}

std::shared_ptr<const void> Loader::keep_batch() const {
  return impl_->batch_memory();
}

std::int64_t Loader::step() const {
  return impl_->schedule->step_at(impl_->position);
}

std::int64_t Loader::total_steps() const {
  return impl_->schedule->total_steps(impl_->position);
}

void Loader::seek(std::int64_t step) {
  const detail::Schedule& schedule = *impl_->schedule;
  impl_->ranks.require_same("loader: the step to seek", std::to_string(step));
  impl_->ranks.together([&] {
    const std::int64_t last = schedule.step_at(schedule.end);
    if (step < 0 || step > last)
      detail::bad_input("loader: cannot seek step {}; use 0 to {}", step, last);
  });
  impl_->position = std::min(step * schedule.stride, schedule.end);
}

void Loader::describe(State& state, const std::string& name) {
  state.add(name + ".position", impl_->position);
  for (const auto& [key, value] : impl_->schedule->settings) {
    state.require(fmt::format("{}.{}", name, key), value);
    if (key != "data" || !impl_->schedule->plan_may_change) continue;
    detail::contents_of(state).judges.emplace_back(name + ".data",
                                                   judge_of_plan(value, impl_->schedule->stride));
  }
  if (impl_->schedule->training) state.record(name, "masking", impl_->schedule->masks);
  if (const detail::Schedule& schedule = *impl_->schedule; schedule.microbatches > 0) {
    state.record(name, "microbatch size",
                 fmt::format("{}", static_cast<double>(schedule.stride) /
                                       static_cast<double>(schedule.microbatches)));
  }
}

}  // namespace weft
