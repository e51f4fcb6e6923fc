#include "weft/numeric/detail/sparse/sums_simd.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "weft/core/lanes.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/numeric/detail/sparse/sums_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::simd::HWY_NAMESPACE {
namespace {

#include "weft/core/detail/kernels/row_simd_common.inc"
#include "weft/numeric/detail/sparse/units_simd.inc"

/// Adds a run to `Count` vectors of columns, which stay in registers throughout.
template <int Count>
HWY_INLINE void add_run(const GradientRuns& sums, std::int64_t run, int column, Ints* totals) {
  const auto scale = hn::Set(floats, sums.fixed_point.units_per_one(run));
  const std::int64_t end = sums.runs.starts[run + 1];
  for (std::int64_t at = sums.runs.starts[run]; at < end; ++at) {
    if (sums.sources != nullptr)
      __builtin_prefetch(sums.sources +
                         sums.runs.order[std::min(at + far_lookahead, sums.runs.positions - 1)]);
    const std::int64_t soon = sums.runs.order[std::min(at + lookahead, sums.runs.positions - 1)];
    prefetch_row(sums.source_of(soon).values + column, Count * width);
    const GradientSource source = sums.source_of(sums.runs.order[at]);
    const auto factor = hn::Set(floats, source.factor);
    for (std::int64_t x = 0; x < Count; ++x) {
      const auto gradient = hn::Mul(hn::LoadU(floats, source.values + column + x * width), factor);
      totals[x] = hn::Add(totals[x], nearest_ints(hn::Mul(gradient, scale)));
    }
  }
}

template <int Count>
HWY_INLINE void add_run(const PartialSumRuns& sums, std::int64_t run, int column, Ints* totals) {
  const std::int64_t end = sums.runs.starts[run + 1];
  for (std::int64_t at = sums.runs.starts[run]; at < end; ++at) {
    const std::int64_t soon = sums.runs.order[std::min(at + lookahead, sums.runs.positions - 1)];
    if (!sums.is_own(soon)) prefetch_row(sums.sums_of(soon) + column, Count * width);
    const std::int64_t position = sums.runs.order[at];
    if (sums.is_own(position)) {
      add_run<Count>(sums.own, sums.own_run_of(position), column, totals);
      continue;
    }
    const std::int32_t* const part = sums.sums_of(position) + column;
    for (std::int64_t x = 0; x < Count; ++x) {
      totals[x] = hn::Add(totals[x], hn::LoadU(ints, part + x * width));
    }
  }
}

template <int Count, class Sums>
HWY_INLINE void sum_columns(const Sums& sums, std::int64_t run, int column, std::int32_t* row) {
  Ints totals[Count];
  for (Ints& total : totals) total = hn::Zero(ints);
  add_run<Count>(sums, run, column, totals);
  for (std::int64_t x = 0; x < Count; ++x) hn::StoreU(totals[x], ints, row + column + x * width);
}

template <class Sums>
HWY_INLINE void sum_run(const Sums& sums, std::int64_t run, std::int32_t* row) {
  const int dim = sums.dim;
  if (dim < width) {
    for (int column = 0; column < dim; ++column)
      row[column] = sum_of_run<std::int32_t, 1>(sums, run, column)[0];
    return;
  }
  int column = 0;
  for (; column + 8 * width <= dim; column += 8 * width) sum_columns<8>(sums, run, column, row);
  for (; column + 2 * width <= dim; column += 2 * width) sum_columns<2>(sums, run, column, row);
  // The last vector may overlap the one before it, and write the same sums again.
  for (; column < dim; column += width)
    sum_columns<1>(sums, run, std::min(column, dim - width), row);
}

// Wide sums are left to the compiler, since few processors convert vectors to 64-bit integers.
HWY_INLINE void add_wide_run(const GradientRuns& sums, std::int64_t run, std::int64_t* row) {
  const float units_per_one = sums.fixed_point.units_per_one(run);
  for (std::int64_t at = sums.runs.starts[run]; at < sums.runs.starts[run + 1]; ++at) {
    const std::int64_t soon = sums.runs.order[std::min(at + lookahead, sums.runs.positions - 1)];
    prefetch_row(sums.source_of(soon).values, sums.dim);
    const GradientSource source = sums.source_of(sums.runs.order[at]);
    for (int column = 0; column < sums.dim; ++column)
      row[column] += to_units<std::int64_t>(source.values[column] * source.factor, units_per_one);
  }
}

HWY_INLINE void add_wide_run(const PartialSumRuns& sums, std::int64_t run, std::int64_t* row) {
  for (std::int64_t at = sums.runs.starts[run]; at < sums.runs.starts[run + 1]; ++at) {
    const std::int64_t position = sums.runs.order[at];
    if (sums.is_own(position)) {
      add_wide_run(sums.own, sums.own_run_of(position), row);
    } else {
      std::transform(row, row + sums.dim, sums.sums_of<std::int64_t>(position), row, std::plus());
    }
  }
}

template <class Sums>
HWY_INLINE void sum_run(const Sums& sums, std::int64_t run, std::int64_t* row) {
  std::fill_n(row, sums.dim, 0);
  add_wide_run(sums, run, row);
}

template <class Sum, class Sums>
HWY_INLINE void write_sums(Sums sums,  // a copy, so that the stores cannot seem to change it
                           std::int64_t begin, std::int64_t end, void* target) {
  for (std::int64_t run = begin; run < end; ++run)
    sum_run(sums, run, static_cast<Sum*>(target) + run * sums.dim);
}

HWY_INLINE Floats from_units(const std::int32_t* sums, float unit) {
  return hn::Mul(hn::ConvertTo(floats, hn::LoadU(ints, sums)), hn::Set(floats, unit));
}

HWY_INLINE Floats from_units(const std::int64_t* sums, float unit) {
  alignas(64) float lanes[width];
  for (int at = 0; at < width; ++at) lanes[at] = in_units(sums[at]) * unit;
  return hn::Load(floats, lanes);
}

/// In lane order. `sum` has zeros beyond `dim`.
template <class Sum>
HWY_INLINE float mean_square(const Sum* sum, int dim, float scale) {
  Floats squares[lane_count / width];
  for (Floats& part : squares) part = hn::Zero(floats);
  for (int column = 0; column < dim; column += lane_count) {
    for (std::int64_t part = 0; part < lane_count / width; ++part) {
      const auto gradient = from_units(sum + column + part * width, scale);
      squares[part] = mul_add(gradient, gradient, squares[part]);
    }
  }
  alignas(64) float lanes[lane_count];
  for (std::int64_t part = 0; part < lane_count / width; ++part)
    hn::Store(squares[part], floats, lanes + part * width);
  return sum_lanes(lanes) / static_cast<float>(dim);
}

/// In `room`, unless the run is one stored sum of whole vectors, which can be read where it lies.
template <class Sum>
HWY_INLINE const Sum* total_of(const PartialSumRuns& sums, std::int64_t run, Sum* room) {
  const std::int64_t at = sums.runs.starts[run];
  const std::int64_t position = sums.runs.order[at];
  if (sums.runs.starts[run + 1] > at + 1 || sums.dim % lane_count != 0 || sums.is_own(position)) {
    sum_run(sums, run, room);
    return room;
  }
  const std::int64_t soon = sums.runs.order[std::min(at + lookahead, sums.runs.positions - 1)];
  if (!sums.is_own(soon)) prefetch_row(sums.sums_of<Sum>(soon), sums.dim);
  return sums.sums_of<Sum>(position);
}

/// A row whose gradient is `sum` times `scale`.
template <class Sum>
struct SummedRow {
  std::int64_t row;
  const Sum* sum;
  float scale;
  RowFactors factors;
};

/// Meanwhile it asks for the weights of the row `soon`, a line at a time.
template <OptimizerRule::Kind OfKind, class Sum>
HWY_INLINE void apply_to_row(const OptimizerRule& rule, int dim, SummedRow<Sum> summed,
                             std::int64_t soon) {
  const std::int64_t row = summed.row;
  const Sum* const sum = summed.sum;
  const float scale = summed.scale;
  const RowFactors factors = summed.factors;
  int column = 0;  // NOLINT(misc-const-correctness): for some kinds
  if constexpr (OfKind == OptimizerRule::Kind::rowwise_adagrad ||
                OfKind == OptimizerRule::Kind::sgd) {
    const int undecayed = rule.weight_decay == 0 ? dim : 0;
    float* const weights = rule.weights + row * dim;
    const float* const wanted = rule.weights + soon * dim;
    for (; column + lane_count <= undecayed; column += lane_count) {
      __builtin_prefetch(wanted + column);
      for (int at = column; at < column + lane_count; at += width) {
        hn::StoreU(mul_add(hn::Set(floats, factors.step), from_units(sum + at, scale),
                           hn::LoadU(floats, weights + at)),
                   floats, weights + at);
      }
    }
  }
  prefetch_row(rule.weights + soon * dim + column, dim - column);
#pragma omp simd
  for (int at = column; at < dim; ++at)
    rule.apply<OfKind, has_fma>(factors, row * dim + at, in_units(sum[at]) * scale);
}

/// Each row is applied after the next has been summed, which hides the wait for its square root.
template <class Sum, OptimizerRule::Kind OfKind>
void update_runs(const RowUpdate& shared_update, std::int64_t begin, std::int64_t end) {
  constexpr bool is_rowwise = OfKind == OptimizerRule::Kind::rowwise_adagrad;
  const RowUpdate update = shared_update;
  const OptimizerRule rule = update.rule;
  const int dim = update.sums.dim;
  alignas(64) Sum sums[2][max_dim + lane_count];
  for (Sum* const sum : sums) std::fill_n(sum + dim, lane_count, 0);
  SummedRow<Sum> waiting{};
  for (std::int64_t run = begin; run < end; ++run) {
    prefetch_page(rule.weights + update.row_of(std::min(run + far_lookahead, end - 1)) * dim);
    const std::int64_t soon = update.row_of(std::min(run + lookahead, end - 1));
    if constexpr (is_rowwise) prefetch_row(rule.squares + soon, 1);
    if constexpr (OfKind == OptimizerRule::Kind::adagrad || OfKind == OptimizerRule::Kind::adam)
      prefetch_row(rule.squares + soon * dim, dim);
    if constexpr (OfKind == OptimizerRule::Kind::adam) prefetch_row(rule.means + soon * dim, dim);
    const Sum* const sum = total_of(update.sums, run, sums[run % 2]);

    const float scale = update.scale_of(run);
    const std::int64_t row = update.row_of(run);
    const RowFactors factors = rule.begin_row(row, is_rowwise ? mean_square(sum, dim, scale) : 0);
    if (run > begin) apply_to_row<OfKind>(rule, dim, waiting, soon);
    waiting = {row, sum, scale, factors};
  }
  if (end > begin) apply_to_row<OfKind>(rule, dim, waiting, waiting.row);
}

// In the order of the enumeration.
template <class Sum, class Kind = OptimizerRule::Kind>
constexpr std::array update_by_kind{update_runs<Sum, Kind::sgd>, update_runs<Sum, Kind::adagrad>,
                                    update_runs<Sum, Kind::rowwise_adagrad>,
                                    update_runs<Sum, Kind::adam>};

}  // namespace

// Backwards, like the one below.
void row_magnitudes(const float* values, std::int64_t begin, std::int64_t end, int dim,
                    std::int32_t* target) {
  for (std::int64_t row = end - 1; row >= begin; --row) {
    prefetch_row(values + std::max(row - lookahead, begin) * dim, dim);
    const float* const start = values + row * dim;
    Ints largest = hn::Zero(ints);
    int column = 0;
    for (; column + width <= dim; column += width)
      largest = hn::Max(largest, magnitudes_at(start + column));
    std::int32_t result = hn::GetLane(hn::MaxOfLanes(ints, largest));
    for (; column < dim; ++column) result = std::max(result, magnitude_bits(start[column]));
    target[row] = result;
  }
}

std::int32_t largest_magnitude(const float* values, std::int64_t count) {
  // Backwards, to start with what was written last and is still in the cache.
  constexpr std::int64_t stride = std::int64_t{4} * width;
  Ints largest[4] = {hn::Zero(ints), hn::Zero(ints), hn::Zero(ints), hn::Zero(ints)};
  std::int32_t result = 0;
  for (; count % stride != 0; --count) result = std::max(result, magnitude_bits(values[count - 1]));
  for (std::int64_t at = count - stride; at >= 0; at -= stride) {
    for (std::int64_t x = 0; x < 4; ++x) {
      largest[x] = hn::Max(largest[x], magnitudes_at(values + at + x * width));
    }
  }
  for (const Ints& part : largest)
    result = std::max(result, hn::GetLane(hn::MaxOfLanes(ints, part)));
  return result;
}

void sum_gradients(const GradientRuns& sums, std::int64_t begin, std::int64_t end, void* target) {
  if (sums.fixed_point.is_wide) return write_sums<std::int64_t>(sums, begin, end, target);
  write_sums<std::int32_t>(sums, begin, end, target);
}

void sum_partial_sums(const PartialSumRuns& sums, std::int64_t begin, std::int64_t end,
                      void* target) {
  if (sums.is_wide) return write_sums<std::int64_t>(sums, begin, end, target);
  write_sums<std::int32_t>(sums, begin, end, target);
}

void update_rows(const RowUpdate& update, std::int64_t begin, std::int64_t end) {
  const auto& by_kind =
      update.sums.is_wide ? update_by_kind<std::int64_t> : update_by_kind<std::int32_t>;
  by_kind.at(static_cast<std::size_t>(update.rule.kind))(update, begin, end);
}

}  // namespace weft::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::simd {

HWY_EXPORT(row_magnitudes);
HWY_EXPORT(largest_magnitude);
HWY_EXPORT(sum_gradients);
HWY_EXPORT(sum_partial_sums);
HWY_EXPORT(update_rows);

void row_magnitudes(const float* values, std::int64_t begin, std::int64_t end, int dim,
                    std::int32_t* target) {
  HWY_DYNAMIC_DISPATCH(row_magnitudes)(values, begin, end, dim, target);
}

std::int32_t largest_magnitude(const float* values, std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(largest_magnitude)(values, count);
}

void sum_runs(const GradientRuns& sums, std::int64_t begin, std::int64_t end, void* target) {
  HWY_DYNAMIC_DISPATCH(sum_gradients)(sums, begin, end, target);
}

void sum_runs(const PartialSumRuns& sums, std::int64_t begin, std::int64_t end, void* target) {
  HWY_DYNAMIC_DISPATCH(sum_partial_sums)(sums, begin, end, target);
}

void update_rows(const RowUpdate& update, std::int64_t begin, std::int64_t end) {
  HWY_DYNAMIC_DISPATCH(update_rows)(update, begin, end);
}

}  // namespace weft::detail::simd
#endif
