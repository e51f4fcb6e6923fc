#pragma once

#include <cstdint>

#include "weft/core/columns.hpp"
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

/// On a GPU, longer runs are split over threads.
inline constexpr int longest_serial_run = 64;

/// Gradients, in a run for each partial sum.
struct GradientRuns {
  int dim;
  const float* gradients;  ///< A row for each position, if there are no `sources`.
  const GradientSource* sources;
  Runs runs;
  FixedPoint fixed_point;
  int alignment = 16;  ///< That all arrays of gradients have.

  /// Null, or the sums of the long runs, each in row `start / longest_serial_run`.
  const void* long_sums = nullptr;

  [[nodiscard]] WEFT_HOST_DEVICE GradientSource source_of(std::int64_t position) const {
    return sources != nullptr ? sources[position] : GradientSource{gradients + position * dim, 1};
  }
};

/// Partial sums, in a run for each total. Those in [own_begin, own_end) are not stored, but summed
/// as they are needed: the one at `own_begin + k` is the run `own_first_run + k` of `own`.
struct PartialSumRuns {
  int dim;
  bool is_wide;
  Runs runs;
  const void* stored = nullptr;
  const RowAddress* addresses = nullptr;  ///< Of each position, in place of `stored`.
  std::int64_t own_begin = 0;
  std::int64_t own_end = 0;
  std::int64_t own_first_run = 0;
  GradientRuns own = {};

  template <class Sum = std::int32_t>
  [[nodiscard]] WEFT_HOST_DEVICE const Sum* sums_of(std::int64_t position) const {
    return addresses != nullptr ? static_cast<const Sum*>(addresses[position].values)
                                : static_cast<const Sum*>(stored) + position * dim;
  }
  [[nodiscard]] WEFT_HOST_DEVICE bool is_own(std::int64_t position) const {
    return position >= own_begin && position < own_end;
  }
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t own_run_of(std::int64_t position) const {
    return position - own_begin + own_first_run;
  }
};

/// `Width` columns of the sum of a run's gradients at [begin, end) of the order.
template <class Sum, int Width>
WEFT_HOST_DEVICE Columns<Sum, Width> sum_of_terms(const GradientRuns& sums, std::int64_t run,
                                                  std::int64_t begin, std::int64_t end,
                                                  std::int64_t column) {
  const float units_per_one = sums.fixed_point.units_per_one(run);
  Columns<Sum, Width> sum{};
  for (std::int64_t at = begin; at < end; ++at) {
    const GradientSource source = sums.source_of(sums.runs.order[at]);
    const auto values = Columns<float, Width>::load(source.values + column);
    for (int x = 0; x < Width; ++x)
      sum[x] += to_units<Sum>(values[x] * source.factor, units_per_one);
  }
  return sum;
}

template <class Sum, int Width>
WEFT_HOST_DEVICE Columns<Sum, Width> sum_of_run(const GradientRuns& sums, std::int64_t run,
                                                std::int64_t column) {
  const std::int64_t begin = sums.runs.starts[run];
  const std::int64_t end = sums.runs.starts[run + 1];
  if (sums.long_sums == nullptr || end - begin <= longest_serial_run)
    return sum_of_terms<Sum, Width>(sums, run, begin, end, column);
  return Columns<Sum, Width>::load(static_cast<const Sum*>(sums.long_sums) +
                                   begin / longest_serial_run * sums.dim + column);
}

template <class Sum, int Width>
WEFT_HOST_DEVICE Columns<Sum, Width> sum_of_run(const PartialSumRuns& sums, std::int64_t run,
                                                std::int64_t column) {
  Columns<Sum, Width> sum{};
  for (std::int32_t at = sums.runs.starts[run]; at < sums.runs.starts[run + 1]; ++at) {
    const std::int64_t position = sums.runs.order[at];
    const auto part = sums.is_own(position)
                          ? sum_of_run<Sum, Width>(sums.own, sums.own_run_of(position), column)
                          : Columns<Sum, Width>::load(sums.sums_of<Sum>(position) + column);
    for (int x = 0; x < Width; ++x) sum[x] += part[x];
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
