#include <algorithm>
#include <atomic>
#include <utility>

#include "weft/core/lanes.hpp"
#include "weft/numeric/detail/sparse/running_sums.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/numeric/detail/sparse/running_sums_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::simd::HWY_NAMESPACE {
namespace {

#include "weft/core/detail/kernels/row_simd_common.inc"
#include "weft/numeric/detail/sparse/units_simd.inc"

template <class Sum>
HWY_NOINLINE std::int32_t add_with_clipping(const RunningSums& sums, const GradientBlock& block,
                                            const float* gradient, std::int64_t sum) {
  const SumHeader& header = sums.headers[sum];
  Sum* const row = static_cast<Sum*>(sums.sums) + sum * sums.dim;
  if (header.is_started == 0) std::fill_n(row, sums.dim, 0);
  std::int32_t largest = 0;
  for (int at = 0; at < block.columns; ++at) {
    largest = std::max(largest, magnitude_bits(gradient[at]));
    row[block.first_column + at] += to_units<Sum>(sums.clipped(gradient[at]), header.units_per_one);
  }
  return largest > sums.bound_bits ? largest : 0;
}

/// For a row of at least one vector.
HWY_INLINE bool is_within(const float* gradient, std::int64_t dim, std::int32_t bound_bits) {
  Ints largest = magnitudes_at(gradient + dim - width);
  Ints also = largest;
  constexpr std::int64_t two_vectors = std::int64_t{2} * width;
  std::int64_t column = 0;
#pragma GCC unroll 4
  for (; column + two_vectors <= dim; column += two_vectors) {
    largest = hn::Max(largest, magnitudes_at(gradient + column));
    also = hn::Max(also, magnitudes_at(gradient + column + width));
  }
  if (column + width <= dim) also = hn::Max(also, magnitudes_at(gradient + column));
  return hn::AllFalse(ints, hn::Gt(hn::Max(largest, also), hn::Set(ints, bound_bits)));
}

/// Meanwhile it asks for the row `soon`, a line at a time.
HWY_INLINE void add_row(const float* gradient, std::int64_t dim, SumHeader header,
                        std::int32_t* row, const std::int32_t* soon) {
  const std::int32_t keeps = header.is_started != 0 ? -1 : 0;
  const Ints kept = hn::Set(ints, keeps);
  const Floats scale = hn::Set(floats, header.units_per_one);
  const auto add = [&](std::int64_t at) HWY_ATTR {
    const Ints units = nearest_ints(hn::Mul(hn::LoadU(floats, gradient + at), scale));
    hn::StoreU(hn::Add(hn::And(hn::LoadU(ints, row + at), kept), units), ints, row + at);
  };
  std::int64_t column = 0;
#pragma GCC unroll 4
  for (; column + lane_count <= dim; column += lane_count) {
    prefetch_for_writing(soon + column);
    for (int at = 0; at < lane_count; at += width) add(column + at);
  }
  for (; column + width <= dim; column += width) add(column);
  for (; column < dim; ++column)
    row[column] = (row[column] & keeps) + to_units(gradient[column], header.units_per_one);
}

template <class Sum>
HWY_INLINE void merge_copy(const RunningSums& total, const RunningSums& part, std::int64_t begin,
                           std::int64_t end) {
  const std::int64_t dim = total.dim;
  for (std::int64_t sum = begin; sum < end; ++sum) {
    const Sum* const from = static_cast<const Sum*>(part.sums) + sum * dim;
    Sum* const to = static_cast<Sum*>(total.sums) + sum * dim;
    if (sum + lookahead < end && part.headers[sum + lookahead].is_started != 0) {
      prefetch_row(from + lookahead * dim, total.dim);
      prefetch_row(to + lookahead * dim, total.dim);
    }
    if (part.headers[sum].is_started == 0) continue;
    const Sum keeps = std::exchange(total.headers[sum].is_started, 1) != 0 ? -1 : 0;
#pragma omp simd
    for (std::int64_t column = 0; column < dim; ++column)
      to[column] = (to[column] & keeps) + from[column];
  }
}

}  // namespace

void merge_copies(const RunningSums& sums, std::int64_t begin, std::int64_t end) {
  for (int copy = 1; copy < sums.copies; ++copy) {
    sums.is_wide ? merge_copy<std::int64_t>(sums, sums.copy(copy), begin, end)
                 : merge_copy<std::int32_t>(sums, sums.copy(copy), begin, end);
  }
  for (std::int64_t sum = begin; sum < end; ++sum) {
    if (sums.headers[sum].is_started == 0)
      std::fill_n(static_cast<std::byte*>(sums.sums) + sum * sums.sum_bytes(), sums.sum_bytes(),
                  std::byte{});
  }
}

std::int32_t add_block(const RunningSums& shared_sums, const GradientBlock& block) {
  const RunningSums sums = shared_sums;  // so that the stores cannot seem to change it
  const std::int64_t dim = sums.dim;
  const bool has_vectors = !sums.is_wide && block.columns == dim && dim >= width;
  auto* const rows = static_cast<std::int32_t*>(sums.sums);
  std::int32_t largest = 0;
  for (std::int64_t at = 0; at < block.count; ++at) {
    const std::int64_t index = block.first_index + at;
    const std::int64_t sum = sums.sum_of[index];
    const std::int64_t soon = sums.sum_of[std::min(index + lookahead, sums.indices - 1)];
    const float* const gradient = block.values + at * block.stride;
    SumHeader& header = sums.headers[sum];
    __builtin_prefetch(sums.headers + soon);
    // One lock for a row costs far less than an atomic addition for each of its values.
    const std::atomic_ref lock(header.is_locked);
    while (sums.shares_copies && lock.exchange(1, std::memory_order_acquire) != 0) {
    }
    if (has_vectors && is_within(gradient, sums.dim, sums.bound_bits)) {
      add_row(gradient, sums.dim, {header.units_per_one, 0, header.is_started}, rows + sum * dim,
              rows + soon * dim);
    } else {
      const auto add =
          sums.is_wide ? add_with_clipping<std::int64_t> : add_with_clipping<std::int32_t>;
      largest = std::max(largest, add(shared_sums, block, gradient, sum));
    }
    header.is_started = 1;
    lock.store(0, std::memory_order_release);
  }
  return largest;
}

}  // namespace weft::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::simd {

HWY_EXPORT(add_block);
HWY_EXPORT(merge_copies);

void merge_copies(const RunningSums& sums, std::int64_t begin, std::int64_t end) {
  HWY_DYNAMIC_DISPATCH(merge_copies)(sums, begin, end);
}

std::int32_t add_block(const RunningSums& sums, const GradientBlock& block) {
  return HWY_DYNAMIC_DISPATCH(add_block)(sums, block);
}

}  // namespace weft::detail::simd
#endif
