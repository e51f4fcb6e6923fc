#include "weft/embedding/detail/row_simd.hpp"

#include <algorithm>

#include "weft/core/lanes.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/embedding/detail/row_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, lane_count> floats;
constexpr hn::CappedTag<std::int32_t, lane_count> ints;
using Ints = hn::Vec<decltype(ints)>;
constexpr int width = static_cast<int>(hn::MaxLanes(floats));

// Rows come from memory in no order that the processor could guess, so ask for them this early.
constexpr std::int64_t lookahead = 8;

template <class T>
HWY_INLINE void prefetch_row(const T* row, int dim) {
  constexpr int per_cache_line = 64 / sizeof(T);
  for (int column = 0; column < dim; column += per_cache_line) __builtin_prefetch(row + column);
}

/// Adds a run to `Count` vectors of columns, which stay in registers throughout.
template <int Count>
HWY_INLINE void add_run(const RequestSums& sums, std::int64_t run, int column, Ints* totals) {
  const auto scale = hn::Set(floats, sums.fixed_point.units_per_one(run));
  const float* const gradients = sums.gradients + column;
  const std::int64_t dim = sums.dim;
  const std::int64_t end = sums.runs.starts[run + 1];
  for (std::int64_t at = sums.runs.starts[run]; at < end; ++at) {
    const std::int64_t soon = sums.runs.order[std::min(at + lookahead, sums.runs.positions - 1)];
    prefetch_row(gradients + soon * dim, Count * width);
    const float* const gradient = gradients + sums.runs.order[at] * dim;
    for (std::int64_t x = 0; x < Count; ++x) {
      const auto scaled = hn::Mul(hn::LoadU(floats, gradient + x * width), scale);
      totals[x] = hn::Add(totals[x], hn::NearestInt(scaled));
    }
  }
}

template <int Count>
HWY_INLINE void add_run(const RowSums& sums, std::int64_t run, int column, Ints* totals) {
  const std::int64_t end = sums.runs.starts[run + 1];
  for (std::int64_t at = sums.runs.starts[run]; at < end; ++at) {
    const std::int64_t arrival = sums.runs.order[at];
    if (sums.is_own(arrival)) {
      add_run<Count>(sums.own, sums.request_of(arrival), column, totals);
      continue;
    }
    const std::int32_t* const part = sums.arrived + arrival * sums.dim + column;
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
    for (int column = 0; column < dim; ++column) row[column] = column_sum(sums, run, column);
    return;
  }
  int column = 0;
  for (; column + 8 * width <= dim; column += 8 * width) sum_columns<8>(sums, run, column, row);
  for (; column + 2 * width <= dim; column += 2 * width) sum_columns<2>(sums, run, column, row);
  // The last vector may overlap the one before it, and write the same sums again.
  for (; column < dim; column += width)
    sum_columns<1>(sums, run, std::min(column, dim - width), row);
}

HWY_INLINE auto from_units(const std::int32_t* sums, float unit) {
  return hn::Mul(hn::ConvertTo(floats, hn::Load(ints, sums)), hn::Set(floats, unit));
}

}  // namespace

void gather_rows(const Gather& gather, std::int64_t begin, std::int64_t end) {
  const int dim = gather.dim;
  for (std::int64_t row = begin; row < end; ++row) {
    prefetch_row(gather.sources[std::min(row + lookahead, end - 1)].values, dim);
    const float* const source = gather.sources[row].values;
    float* const target = gather.target + row * dim;
    int column = 0;
    for (; column + width <= dim; column += width) {
      hn::StoreU(hn::LoadU(floats, source + column), floats, target + column);
    }
    for (; column < dim; ++column) target[column] = source[column];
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
      const auto size = hn::Abs(hn::LoadU(floats, values + at + x * width));
      largest[x] = hn::Max(largest[x], hn::BitCast(ints, size));
    }
  }
  for (const Ints& part : largest)
    result = std::max(result, hn::GetLane(hn::MaxOfLanes(ints, part)));
  return result;
}

void sum_requests(const RequestSums& sums, std::int64_t begin, std::int64_t end,
                  std::int32_t* target) {
  const RequestSums local = sums;  // so that the stores cannot seem to change it
  for (std::int64_t run = begin; run < end; ++run) sum_run(local, run, target + run * local.dim);
}

void sum_rows(const RowSums& sums, std::int64_t begin, std::int64_t end, std::int32_t* target) {
  const RowSums local = sums;
  for (std::int64_t run = begin; run < end; ++run) sum_run(local, run, target + run * local.dim);
}

void apply_adagrad(const AdagradStep& shared_step, std::int64_t begin, std::int64_t end) {
  const AdagradStep step = shared_step;
  const int dim = step.sums.dim;
  // Zeros beyond `dim` let the sum of squares run over whole vectors.
  alignas(64) std::int32_t sum[max_dim + lane_count];
  alignas(64) float lanes[lane_count];
  std::fill_n(sum + dim, lane_count, 0);

  for (std::int64_t run = begin; run < end; ++run) {
    const std::int64_t soon = step.rows[std::min(run + lookahead, end - 1)];
    prefetch_row(step.weights + soon * dim, dim);
    prefetch_row(step.squares + soon, 1);
    sum_run(step.sums, run, sum);

    const float unit = step.fixed_point.unit(run);
    for (int lane = 0; lane < lane_count; lane += width) {
      auto squares = hn::Zero(floats);
      for (int column = lane; column < dim; column += lane_count) {
        const auto gradient = from_units(sum + column, unit);
        squares = hn::MulAdd(gradient, gradient, squares);
      }
      hn::Store(squares, floats, lanes + lane);
    }

    const float factor = step.advance(step.rows[run], sum_lanes(lanes));
    float* const weights = step.weights + step.rows[run] * dim;
    int column = 0;
    for (; column + width <= dim; column += width) {
      hn::StoreU(hn::MulAdd(hn::Set(floats, factor), from_units(sum + column, unit),
                            hn::LoadU(floats, weights + column)),
                 floats, weights + column);
    }
    for (; column < dim; ++column) {
      weights[column] = std::fma(factor, static_cast<float>(sum[column]) * unit, weights[column]);
    }
  }
}

}  // namespace weft::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::simd {

HWY_EXPORT(gather_rows);
HWY_EXPORT(largest_magnitude);
HWY_EXPORT(sum_requests);
HWY_EXPORT(sum_rows);
HWY_EXPORT(apply_adagrad);

void gather_rows(const Gather& gather, std::int64_t begin, std::int64_t end) {
  HWY_DYNAMIC_DISPATCH(gather_rows)(gather, begin, end);
}

std::int32_t largest_magnitude(const float* values, std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(largest_magnitude)(values, count);
}

void sum_runs(const RequestSums& sums, std::int64_t begin, std::int64_t end, std::int32_t* target) {
  HWY_DYNAMIC_DISPATCH(sum_requests)(sums, begin, end, target);
}

void sum_runs(const RowSums& sums, std::int64_t begin, std::int64_t end, std::int32_t* target) {
  HWY_DYNAMIC_DISPATCH(sum_rows)(sums, begin, end, target);
}

void apply_adagrad(const AdagradStep& step, std::int64_t begin, std::int64_t end) {
  HWY_DYNAMIC_DISPATCH(apply_adagrad)(step, begin, end);
}

}  // namespace weft::detail::simd
#endif
