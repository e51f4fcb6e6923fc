#include "weft/data/detail/order/schedule.hpp"

#include <fmt/core.h>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/data/detail/order/sample_reader.hpp"
#include "weft/data/detail/training/training_writer.hpp"
#include "weft/data/litgpt.hpp"

namespace weft::detail {
namespace {

void check_batch(std::int64_t block_size, const char* name, std::int64_t samples) {
  if (block_size >= 1 && samples >= 1 && samples <= INT32_MAX / block_size) return;
  bad_input(
      "loader: block_size is {} and {} is {}; make both 1 or more, and their product less than "
      "2^31",
      block_size, name, samples);
}

std::int64_t run_length(const char* name, std::int64_t count, std::int64_t samples_each) {
  if (count < 0 || count > endless / samples_each) {
    bad_input("loader: {} is {}; use 0 to {}", name, count, endless / samples_each);
  }
  return count * samples_each;
}

void require_agreement(const Communicator& ranks, const Schedule& schedule, std::string others) {
  for (const auto& [key, value] : schedule.settings) others += fmt::format(", {} {}", key, value);
  if (schedule.training) others += ", " + schedule.masks;
  ranks.require_same("loader", others);
}

class Elastic final : public ElasticSchedule {
 public:
  Elastic(const Communicator& ranks, const Mix& mix, const LoaderOptions& options)
      : ElasticSchedule(ranks),
        samples_(StagedMixer(mix, options.stages, std::max<std::int64_t>(options.global_batch, 1)),
                 {options.block_size, options.overlap, options.seed, options.shuffle,
                  options.shuffle_window, options.pad_last_block}) {
    check_batch(options.block_size, "global_batch", options.global_batch);
    block_size = options.block_size;
    set_steps(options, samples_.epoch_size());
    plan_may_change = true;
    if (options.for_training) prepare_for_training(options);
    // Stored and compared as text. Count the order up with any change to the sequence.
    settings = {{"order", "elastic 1"},
                {"data", description_of(mix, options.stages, skipped)},
                {"block_size", std::to_string(block_size)},
                {"overlap", std::to_string(options.overlap)},
                {"global_batch", std::to_string(stride)},
                {"seed", std::to_string(options.seed)},
                {"shuffle", fmt::format("{}", options.shuffle)},
                {"shuffle_window", std::to_string(options.shuffle_window)},
                {"pad_last_block", fmt::format("{}", options.pad_last_block)}};
  }

  HostBatch read(std::int64_t position, std::int64_t* ids) override {
    const std::int64_t samples = after(position) - position;
    const auto [before, count] = share_of(samples);
    samples_.read(position + before, {ids, static_cast<std::size_t>(count * block_size)}, places_);
    if (!writer_) return {ids, count, position + before, count * block_size};
    std::int64_t microbatch = own_microbatches.offset;
    for (std::int64_t& cut : cuts_) cut = start_of(++microbatch, samples) - before;
    return {ids, count, position + before,
            writer_->write(ids, std::span(places_).first(static_cast<std::size_t>(count)), cuts_)};
  }

 private:
  void prepare_for_training(const LoaderOptions& options) {
    training.emplace(most_rows, block_size, own_microbatches.count);
    writer_.emplace(samples_.sources(), options, *training);
    places_.resize(static_cast<std::size_t>(most_rows));
    cuts_.resize(static_cast<std::size_t>(own_microbatches.count));
    masks = fmt::format(
        "reset_position_ids {}, reset_attention_mask {}, eod_mask_loss {}, end_token {}",
        options.reset_position_ids, options.reset_attention_mask, options.eod_mask_loss,
        options.end_token ? std::to_string(*options.end_token) : "the separator");
  }

  SampleReader samples_;
  std::optional<TrainingWriter> writer_;
  std::vector<Samples::Place> places_;  // of the rows, for the writer
  std::vector<std::int64_t> cuts_;
};

/// A position is a step. The workers take turns, a whole batch each.
class LitGpt final : public Schedule {
 public:
  LitGpt(const Communicator& ranks, const Mix& mix, const LitGptOptions& options)
      : rank_(ranks.rank()), ranks_(ranks.size()) {
    check_batch(options.block_size, "batch_size", options.batch_size);
    if (options.workers < 0 || options.workers > 1024) {
      bad_input("loader: workers is {}; use 0 to 1024", options.workers);
    }
    for (const WeightedTokens& source : mix) {
      const Catalogue& catalogue = *range_of(source.tokens).catalogue;
      if (catalogue.row_length == 0 && !catalogue.loss_mask) continue;
      bad_input(
          "loader: {} has rows of whole documents or a loss mask, which lit-gpt's order would "
          "ignore; use the elastic order",
          catalogue.name);
    }
    const std::int64_t workers = std::max<std::int64_t>(options.workers, 1);
    for (std::int64_t worker = 0; worker < workers; ++worker) {
      workers_.emplace_back(mix, PackedDatasetOptions{options.n_chunks, options.block_size,
                                                      options.seed, options.shuffle, options.wrap,
                                                      rank_ * workers + worker, ranks_ * workers});
    }
    block_size = options.block_size;
    most_rows = options.batch_size;
    // A rank's workers have one seed and equal shards, so they all have the same length.
    const std::optional<std::int64_t> blocks = workers_[0].size();
    end = blocks ? divide_up(*blocks, most_rows) * workers : endless;

    std::vector<std::string> chunking;
    for (const WeightedTokens& source : mix) {
      const std::vector<TokenFile> files = source.tokens.files();
      chunking.push_back(fmt::format("{} x {}", files.size(), files[0].tokens + files[0].padding));
    }
    settings = {{"order", "litgpt"},
                {"ranks", std::to_string(ranks_)},
                {"workers", std::to_string(workers)},
                {"data", description_of(mix)},
                {"files", join_text(chunking, ", ")},
                {"n_chunks", std::to_string(options.n_chunks)},
                {"block_size", std::to_string(block_size)},
                {"batch_size", std::to_string(most_rows)},
                {"shuffle", fmt::format("{}", options.shuffle)},
                {"wrap", fmt::format("{}", options.wrap)}};
  }

  [[nodiscard]] UnreadData unread() const { return workers_[0].unread(); }

  HostBatch read(std::int64_t position, std::int64_t* ids) override {
    const std::int64_t workers = std::ssize(workers_);
    CombinedDataset& worker = workers_[static_cast<std::size_t>(position % workers)];
    worker.seek(position / workers * most_rows);
    const auto width = static_cast<std::size_t>(block_size);
    std::int64_t count = 0;
    while (count < most_rows && worker.next({ids + count * block_size, width})) ++count;
    return {ids, count, (position * ranks_ + rank_) * most_rows, count * block_size};
  }

 private:
  std::int64_t rank_;
  std::int64_t ranks_;
  std::vector<CombinedDataset> workers_;
};

}  // namespace

std::int64_t Schedule::upcoming(std::int64_t position) const {
  if (position >= end) return position;
  const std::int64_t step = step_at(position);
  if (has_whole_steps) position = step * stride;
  const std::optional<Segment> range = skipped.around(step);
  return range ? position + (range->offset + range->count - step) * stride : position;
}

std::int64_t Schedule::total_steps(std::int64_t position) const {
  const std::int64_t step = step_at(position);
  if (upcoming(position) >= end) return step;
  const std::int64_t total = has_whole_steps ? step_at(end) : step + step_at(end - position);
  // So that a run whose last steps are skipped can tell that it is done.
  const std::optional<Segment> last = skipped.around(total - 1);
  return last ? last->offset : total;
}

void ElasticSchedule::set_steps(const LoaderOptions& options, std::int64_t epoch_size) {
  stride = options.global_batch;
  end = options.steps != 0 ? run_length("steps", options.steps, stride)
                           : run_length("epochs", options.epochs, epoch_size);
  has_whole_steps = options.whole_steps;
  if (has_whole_steps) end = step_at(end) * stride;
  skipped = SkippedSteps(options.skip, endless / stride);
  most_rows = divide_up(std::min(stride, end), ranks_);
  microbatches = options.microbatches;
  if (microbatches == 0) return;
  if (microbatches < 0 || microbatches > stride)
    bad_input("loader: microbatches is {}; use up to the global_batch, {}", microbatches, stride);
  const std::int64_t first = slice_start(microbatches, rank_, ranks_);
  own_microbatches = {first, slice_start(microbatches, rank_ + 1, ranks_) - first};
  most_rows = own_microbatches.count * divide_up(std::min(stride, end), microbatches);
}

Segment ElasticSchedule::share_of(std::int64_t samples) const {
  const auto first_of = [&](std::int64_t rank) {
    if (microbatches == 0) return slice_start(samples, rank, ranks_);
    return start_of(slice_start(microbatches, rank, ranks_), samples);
  };
  return {first_of(rank_), first_of(rank_ + 1) - first_of(rank_)};
}

void ElasticSchedule::require_same_steps(const Communicator& ranks) const {
  require_agreement(ranks, *this,
                    fmt::format("{} samples, {} microbatches{}", end, microbatches,
                                has_whole_steps ? ", whole steps" : ""));
}

std::unique_ptr<Schedule> elastic_schedule(const Communicator& ranks, const Mix& mix,
                                           const LoaderOptions& options) {
  std::unique_ptr<Elastic> schedule;
  ranks.together([&] { schedule = std::make_unique<Elastic>(ranks, mix, options); });
  schedule->require_same_steps(ranks);
  return schedule;
}

std::unique_ptr<Schedule> litgpt_schedule(const Communicator& ranks, const Mix& mix,
                                          const LitGptOptions& options) {
  std::unique_ptr<LitGpt> schedule;
  ranks.together([&] { schedule = std::make_unique<LitGpt>(ranks, mix, options); });
  require_agreement(ranks, *schedule, "lit-gpt's order");
  schedule->end = ranks.all_reduce(schedule->end, Reduction::min);
  const std::vector<std::int64_t> seeds = ranks.all_gather(static_cast<std::int64_t>(options.seed));
  schedule->settings.emplace_back(
      "seed", fmt::format("{} on the first rank ({} in all)", static_cast<std::uint64_t>(seeds[0]),
                          checksum(std::as_bytes(std::span(seeds)))));
  if (const UnreadData unread = schedule->unread(); unread.tokens > 0 && ranks.rank() == 0) {
    warn(
        "lit-gpt's order never reads {} tokens, which include {} whole files; the elastic order "
        "leaves none out",
        unread.tokens, unread.files);
  }
  return schedule;
}

}  // namespace weft::detail
