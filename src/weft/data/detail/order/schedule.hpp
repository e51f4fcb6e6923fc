#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/data/detail/order/plan.hpp"
#include "weft/data/detail/training/layout.hpp"

namespace weft::detail {

/// One rank's share of a step, in host memory.
struct HostBatch {
  const std::int64_t* ids = nullptr;
  std::int64_t count = 0;
  std::int64_t first_sample = 0;
  std::int64_t words = 0;  ///< In use from `ids` on: the tokens, and any arrays for training.
};

/// Which rows a rank gets at each *position* of a run. Positions are the same on all ranks, and a
/// step moves on by `stride`.
class Schedule {
 public:
  Schedule() = default;
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;
  virtual ~Schedule() = default;

  /// Into room for `most_words()`. Local, from any one thread at a time. If the result has more
  /// words than that, it is not whole: call `make_room`, and read it again.
  virtual HostBatch read(std::int64_t position, std::int64_t* ids) = 0;

  [[nodiscard]] std::int64_t most_words() const {
    return std::max(room_, training ? training->words : most_rows * block_size);
  }

  /// For batches that vary in size. Not during a `read`.
  void make_room(std::int64_t words) { room_ = words; }

  [[nodiscard]] std::int64_t after(std::int64_t position) const {
    return std::min(position + stride, end);
  }

  /// Where the next step starts, for a run that stands at `position`. There is none unless that is
  /// before the `end`.
  [[nodiscard]] std::int64_t upcoming(std::int64_t position) const;

  /// The number of the step at `position`; and the number after the last, for a run standing there.
  [[nodiscard]] std::int64_t step_at(std::int64_t position) const {
    return divide_up(position, stride);
  }
  [[nodiscard]] std::int64_t total_steps(std::int64_t position) const;

  /// Where a microbatch starts among a step's `samples`.
  [[nodiscard]] std::int64_t start_of(std::int64_t microbatch, std::int64_t samples) const {
    return slice_start(samples, microbatch, microbatches);
  }

  std::int64_t stride = 1;
  std::int64_t end = 0;
  std::int64_t block_size = 0;
  std::int64_t most_rows = 0;
  std::int64_t microbatches = 0;
  Segment own_microbatches;
  SkippedSteps skipped;
  bool has_whole_steps = false;
  bool plan_may_change = false;
  std::optional<TrainingLayout> training;
  std::string masks;  ///< The options of that, if there is one.

  /// All that the order depends on.
  std::vector<std::pair<std::string, std::string>> settings;

 private:
  std::int64_t room_ = 0;
};

/// A position is the number of a sample, and each rank takes a consecutive slice of a step's.
class ElasticSchedule : public Schedule {
 public:
  explicit ElasticSchedule(const Communicator& ranks) : rank_(ranks.rank()), ranks_(ranks.size()) {}

  /// Throws unless all ranks have the same steps and settings. Collective.
  void require_same_steps(const Communicator& ranks) const;

 protected:
  /// The length of the run and of its steps, and their microbatches.
  void set_steps(const LoaderOptions& options, std::int64_t epoch_size);

  /// This rank's, of a step's `samples`.
  [[nodiscard]] Segment share_of(std::int64_t samples) const;

 private:
  std::int64_t rank_;
  std::int64_t ranks_;
};

// Both are collective.
std::unique_ptr<Schedule> elastic_schedule(const Communicator& ranks, const Mix& mix,
                                           const LoaderOptions& options);
std::unique_ptr<Schedule> litgpt_schedule(const Communicator& ranks, const Mix& mix,
                                          const LitGptOptions& options);

}  // namespace weft::detail
