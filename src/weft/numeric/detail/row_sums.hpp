#pragma once

#include <cstdint>

#include "weft/core/detail/kernels/row_address.hpp"
#include "weft/numeric/detail/fixed_point.hpp"
#include "weft/numeric/detail/optimizer_rule.hpp"

// Segmented sums of rows in fixed point, in two stages: float gradients become partial sums, and
// partial sums become totals, which update rows of weights. These are the arguments of the kernels
// in sum_kernels.hpp, and the arithmetic that their two forms share.
namespace weft::detail {

inline constexpr int max_dim = 4096;

/// Run r has the positions `order[starts[r]]` up to, not including, `order[starts[r + 1]]`.
struct Runs {
  const std::int32_t* starts;
  const std::int32_t* order;
  std::int64_t positions;
};

/// A gradient is these values times the factor.
struct GradientSource {
  const float* values;
  float factor;
};

/// Gradients, in a run for each partial sum.
struct GradientRuns {
  int dim;
  const float* gradients;  ///< A row for each position, if there are no `sources`.
  const GradientSource* sources;
  Runs runs;
  FixedPoint fixed_point;

  [[nodiscard]] WEFT_HOST_DEVICE GradientSource source_of(std::int64_t position) const {
    return sources != nullptr ? sources[position] : GradientSource{gradients + position * dim, 1};
  }
};

/// Partial sums, in a run for each total. Those in [own_begin, own_end) are not stored, but summed
/// as they are needed: the one at `own_begin + k` is the run `own_first_run + k` of `own`.
struct PartialSumRuns {
  int dim;
  const std::int32_t* stored;
  Runs runs;
  std::int64_t own_begin = 0;
  std::int64_t own_end = 0;
  std::int64_t own_first_run = 0;
  GradientRuns own = {};
  const RowAddress* addresses = nullptr;  ///< Of each position, in place of `stored`.

  [[nodiscard]] WEFT_HOST_DEVICE const std::int32_t* sums_of(std::int64_t position) const {
    return addresses != nullptr ? static_cast<const std::int32_t*>(addresses[position].values)
                                : stored + position * dim;
  }
  [[nodiscard]] WEFT_HOST_DEVICE bool is_own(std::int64_t position) const {
    return position >= own_begin && position < own_end;
  }
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t own_run_of(std::int64_t position) const {
    return position - own_begin + own_first_run;
  }
};

WEFT_HOST_DEVICE inline std::int32_t column_sum(const GradientRuns& sums, std::int64_t run,
                                                int column) {
  const float units_per_one = sums.fixed_point.units_per_one(run);
  std::int32_t sum = 0;
  for (std::int32_t at = sums.runs.starts[run]; at < sums.runs.starts[run + 1]; ++at) {
    const GradientSource source = sums.source_of(sums.runs.order[at]);
    sum += to_units(source.values[column] * source.factor, units_per_one);
  }
  return sum;
}

WEFT_HOST_DEVICE inline std::int32_t column_sum(const PartialSumRuns& sums, std::int64_t run,
                                                int column) {
  std::int32_t sum = 0;
  for (std::int32_t at = sums.runs.starts[run]; at < sums.runs.starts[run + 1]; ++at) {
    const std::int64_t position = sums.runs.order[at];
    sum += sums.is_own(position) ? column_sum(sums.own, sums.own_run_of(position), column)
                                 : sums.sums_of(position)[column];
  }
  return sum;
}

struct RowUpdate {
  PartialSumRuns sums;
  FixedPoint fixed_point;
  const std::int64_t* totals;  ///< For each run: its row, and its number of gradients.
  OptimizerRule rule;

  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t row_of(std::int64_t run) const {
    return totals[2 * run];
  }

  /// What to multiply a run's sums by, to get its gradient.
  [[nodiscard]] WEFT_HOST_DEVICE float scale_of(std::int64_t run) const {
    return rule.average ? fixed_point.unit(run) / static_cast<float>(totals[2 * run + 1])
                        : fixed_point.unit(run);
  }
};

}  // namespace weft::detail
