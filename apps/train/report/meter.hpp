#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "train/pairs.hpp"
#include "weft/core/progress.hpp"

namespace weft::app {

/// Measures the steps of this launch, and shows their speed and loss. Local.
class Meter {
 public:
  /// `words_per_step` counts words before the frequent ones are thinned out, as word2vec does.
  Meter(std::int64_t first_step, std::int64_t total_steps, double words_per_step, bool is_shown);

  void add_step(const Loss& loss);

  /// On a line of its own.
  void show_held_out(const Loss& loss);

  /// Stops the clock, and shows the last line.
  void finish();

  [[nodiscard]] double seconds() const;
  [[nodiscard]] double words_per_second() const;

  /// Over the last twenty or so steps. Nothing if there has been no pair.
  [[nodiscard]] std::optional<double> loss() const;

 private:
  using Clock = std::chrono::steady_clock;

  void show();

  Progress progress_;
  std::int64_t first_step_;
  std::int64_t step_;
  std::int64_t shown_step_;
  std::int64_t total_steps_;
  double words_per_step_;
  bool is_shown_;
  double faded_loss_units_ = 0;
  double faded_contexts_ = 0;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> end_;
};

}  // namespace weft::app
