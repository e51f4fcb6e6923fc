#include "weft/embedding/detail/row_simd.hpp"

#include <algorithm>
#include <array>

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
constexpr int width = static_cast<int>(hn::MaxLanes(floats));

// Rows come from memory in no order that the processor could guess, so ask for them this early.
constexpr std::int64_t lookahead = 8;

template <class T>
HWY_INLINE void prefetch_row(const T* row, int dim) {
  constexpr int per_cache_line = 64 / sizeof(T);
  for (int column = 0; column < dim; column += per_cache_line) __builtin_prefetch(row + column);
}

HWY_INLINE void add_gradient(const float* gradient, float units_per_one, int dim,
                             std::int32_t* sum) {
  const auto scale = hn::Set(floats, units_per_one);
  int column = 0;
  for (; column + width <= dim; column += width) {
    const auto units = hn::NearestInt(hn::Mul(hn::LoadU(floats, gradient + column), scale));
    hn::StoreU(hn::Add(hn::LoadU(ints, sum + column), units), ints, sum + column);
  }
  for (; column < dim; ++column) sum[column] += to_units(gradient[column], units_per_one);
}

HWY_INLINE void add_request(const RequestSums& sums, std::int64_t run, std::int32_t* sum) {
  const std::int64_t dim = sums.dim;
  const Runs runs = sums.runs;
  const float units_per_one = sums.fixed_point.units_per_one(run);
  const std::int64_t end = runs.starts[run + 1];
  for (std::int64_t at = runs.starts[run]; at < end; ++at) {
    const std::int64_t soon = runs.order[std::min(at + lookahead, runs.positions - 1)];
    prefetch_row(sums.gradients + soon * dim, sums.dim);
    add_gradient(sums.gradients + runs.order[at] * dim, units_per_one, sums.dim, sum);
  }
}

HWY_INLINE void clear(std::int32_t* sum, int dim) {
  int column = 0;
  for (; column + width <= dim; column += width) hn::StoreU(hn::Zero(ints), ints, sum + column);
  for (; column < dim; ++column) sum[column] = 0;
}

HWY_INLINE void sum_row(const RowSums& sums, std::int64_t run, std::int32_t* sum) {
  const int dim = sums.dim;
  clear(sum, dim);
  const std::int64_t end = sums.runs.starts[run + 1];
  for (std::int64_t at = sums.runs.starts[run]; at < end; ++at) {
    const std::int64_t arrival = sums.runs.order[at];
    if (sums.is_own(arrival)) {
      add_request(sums.own, sums.request_of(arrival), sum);
      continue;
    }
    const std::int32_t* const part = sums.arrived + arrival * dim;
    int column = 0;
    for (; column + width <= dim; column += width) {
      hn::StoreU(hn::Add(hn::LoadU(ints, sum + column), hn::LoadU(ints, part + column)), ints,
                 sum + column);
    }
    for (; column < dim; ++column) sum[column] += part[column];
  }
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
  auto largest = hn::Zero(ints);
  std::int64_t at = 0;
  for (; at + width <= count; at += width) {
    largest = hn::Max(largest, hn::BitCast(ints, hn::Abs(hn::LoadU(floats, values + at))));
  }
  std::int32_t result = hn::GetLane(hn::MaxOfLanes(ints, largest));
  for (; at < count; ++at) result = std::max(result, magnitude_bits(values[at]));
  return result;
}

void sum_requests(const RequestSums& sums, std::int64_t begin, std::int64_t end,
                  std::int32_t* target) {
  for (std::int64_t run = begin; run < end; ++run) {
    clear(target + run * sums.dim, sums.dim);
    add_request(sums, run, target + run * sums.dim);
  }
}

void sum_rows(const RowSums& sums, std::int64_t begin, std::int64_t end, std::int32_t* target) {
  for (std::int64_t run = begin; run < end; ++run) sum_row(sums, run, target + run * sums.dim);
}

void apply_adagrad(const AdagradStep& step, std::int64_t begin, std::int64_t end) {
  const int dim = step.sums.dim;
  // Zeros beyond `dim` let the sum of squares run over whole vectors.
  alignas(64) std::array<std::int32_t, max_dim + lane_count> sum;
  alignas(64) std::array<float, max_dim + lane_count> gradient;
  alignas(64) std::array<float, lane_count> lanes{};
  std::fill_n(sum.begin() + dim, lane_count, 0);

  for (std::int64_t run = begin; run < end; ++run) {
    const std::int64_t soon = step.rows[std::min(run + lookahead, end - 1)];
    prefetch_row(step.weights + soon * dim, dim);
    sum_row(step.sums, run, sum.data());

    const auto unit = hn::Set(floats, step.fixed_point.unit(run));
    for (int lane = 0; lane < lane_count; lane += width) {
      auto squares = hn::Zero(floats);
      for (int column = lane; column < dim; column += lane_count) {
        const auto value =
            hn::Mul(hn::ConvertTo(floats, hn::Load(ints, sum.data() + column)), unit);
        hn::Store(value, floats, gradient.data() + column);
        squares = hn::MulAdd(value, value, squares);
      }
      hn::Store(squares, floats, lanes.data() + lane);
    }

    const float factor = step.advance(step.rows[run], sum_lanes(lanes.data()));
    float* const weights = step.weights + step.rows[run] * dim;
    int column = 0;
    for (; column + width <= dim; column += width) {
      hn::StoreU(hn::MulAdd(hn::Set(floats, factor), hn::Load(floats, gradient.data() + column),
                            hn::LoadU(floats, weights + column)),
                 floats, weights + column);
    }
    for (; column < dim; ++column) {
      weights[column] =
          std::fma(factor, gradient[static_cast<std::size_t>(column)], weights[column]);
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
