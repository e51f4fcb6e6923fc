#include "weft/data/record_loader.hpp"

#include "weft/data/detail/reading/batch_queue.hpp"
#include "weft/data/detail/records/serving/record_schedule.hpp"

namespace weft {

std::pair<const void*, std::size_t> RecordBatch::values_of(std::string_view name,
                                                           ElementType type) const {
  const std::size_t column = detail::column_index(layout_->columns, name, type);
  std::int64_t first = first_row_;
  std::int64_t end = first_row_ + count_;
  if (layout_->columns[column].is_list) {
    first = on_host_[layout_->offsets[column] + first];
    end = on_host_[layout_->offsets[column] + end];
  }
  const auto* const values = reinterpret_cast<const std::byte*>(in_space_ + on_host_[column]);
  return {values + first * size_of(type), static_cast<std::size_t>(end - first)};
}

Vector<const std::int64_t> RecordBatch::offsets(std::string_view name) const {
  const std::size_t column = detail::list_index(layout_->columns, name);
  const std::int64_t word = microbatch_ < 0
                                ? layout_->offsets[column]
                                : layout_->microbatch_offsets[column] + first_row_ + microbatch_;
  return Vector<const std::int64_t>(in_space_ + word, static_cast<std::size_t>(count_ + 1));
}

struct RecordLoader::Impl : detail::BatchQueue {
  using BatchQueue::BatchQueue;

  RecordBatch batch_of(Segment rows, std::int64_t microbatch) {
    RecordBatch batch;
    batch.layout_ = &static_cast<const detail::RecordSchedule&>(*schedule).layout();
    batch.on_host_ = last().ids;
    batch.in_space_ = in_space();
    batch.first_row_ = rows.offset;
    batch.count_ = rows.count;
    batch.first_sample_ = last().first_sample + rows.offset;
    batch.microbatch_ = microbatch;
    return batch;
  }
};

RecordLoader::RecordLoader(const Communicator& ranks, const Records& records,
                           const RecordLoaderOptions& options, const Space& space) {
  std::unique_ptr<detail::RecordSchedule> schedule;
  ranks.together(
      [&] { schedule = std::make_unique<detail::RecordSchedule>(ranks, records, options); });
  schedule->require_same_steps(ranks);
  impl_ = std::make_unique<Impl>(ranks, std::move(schedule), options.prefetch, space);
}

RecordLoader::RecordLoader(RecordLoader&&) noexcept = default;
RecordLoader& RecordLoader::operator=(RecordLoader&&) noexcept = default;
RecordLoader::~RecordLoader() = default;

std::optional<RecordBatch> RecordLoader::next() {
  if (!impl_->next()) return std::nullopt;
  return impl_->batch_of({0, impl_->last().count}, -1);
}

Segment RecordLoader::microbatches() const {
  return impl_->schedule->own_microbatches;
}

RecordBatch RecordLoader::microbatch(std::int64_t number) const {
  const Segment rows = impl_->rows_of(number);
  return impl_->batch_of(rows, number - microbatches().offset);
}

std::shared_ptr<const void> RecordLoader::keep_batch() const {
  return impl_->keep_batch();
}

std::int64_t RecordLoader::step() const {
  return impl_->schedule->step_at(impl_->position);
}

std::int64_t RecordLoader::total_steps() const {
  return impl_->schedule->total_steps(impl_->position);
}

void RecordLoader::seek(std::int64_t step) {
  impl_->seek(step);
}

void RecordLoader::describe(State& state, const std::string& name) {
  impl_->describe(state, name);
}

}  // namespace weft
