#include "weft/data/loader.hpp"

#include <utility>

#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/reading/batch_queue.hpp"

namespace weft {

struct Loader::Impl : detail::BatchQueue {
  using BatchQueue::BatchQueue;

  Batch take(const detail::HostBatch& rows) {
    batch = {Matrix<const std::int64_t>(in_space(), static_cast<std::size_t>(rows.count),
                                        static_cast<std::size_t>(schedule->block_size)),
             rows.first_sample};
    return batch;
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
    const auto& own =
        reinterpret_cast<const detail::SequenceList*>(last().ids + layout.lists)[list];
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

  Batch batch;  // the last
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
  return impl_->next() ? std::optional(impl_->take(impl_->last())) : std::nullopt;
}

std::optional<Batch> Loader::next_local() {
  return impl_->next_local() ? std::optional(impl_->take(impl_->last())) : std::nullopt;
}

Segment Loader::microbatches() const {
  return impl_->schedule->own_microbatches;
}

Batch Loader::microbatch(std::int64_t number) const {
  const auto [first, count] = impl_->rows_of(number);
  const Batch& batch = impl_->batch;
  return {Matrix<const std::int64_t>(batch.tokens.data() + first * impl_->schedule->block_size,
                                     static_cast<std::size_t>(count), batch.tokens.extent(1)),
          batch.first_sample + first};
}

TrainingBatch Loader::for_training() const {
  return impl_->for_training(impl_->batch, 0);
}

TrainingBatch Loader::for_training(std::int64_t microbatch) const {
  const Batch rows = this->microbatch(microbatch);
  return impl_->for_training(rows, 1 + microbatch - microbatches().offset);
}

std::shared_ptr<const void> Loader::keep_batch() const {
  return impl_->keep_batch();
}

std::int64_t Loader::step() const {
  return impl_->schedule->step_at(impl_->position);
}

std::int64_t Loader::total_steps() const {
  return impl_->schedule->total_steps(impl_->position);
}

void Loader::seek(std::int64_t step) {
  impl_->seek(step);
}

void Loader::describe(State& state, const std::string& name) {
  impl_->describe(state, name);
}

}  // namespace weft
