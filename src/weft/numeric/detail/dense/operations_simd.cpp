#include <algorithm>
#include <array>

#include "weft/numeric/detail/dense/operations.hpp"
#include "weft/numeric/detail/fixed_point.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/numeric/detail/dense/operations_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::simd::HWY_NAMESPACE {
namespace {

#include "weft/core/detail/kernels/row_simd_common.inc"

/// A copy of the operation, so that the stores cannot seem to change it.
template <class Operation>
HWY_NOINLINE void apply_in_vectors(const Operation operation, std::int64_t begin,
                                   std::int64_t end) {
#pragma omp simd
  for (std::int64_t at = begin; at < end; ++at) operation.template apply<has_fma>(at);
}

/// Writes `left + right`, or `right` alone, and returns the largest `magnitude_bits`.
template <bool Adds>
HWY_INLINE std::int32_t write_total(const float* left, const float* right, int count,
                                    float* total) {
  std::int32_t largest = 0;
#pragma omp simd reduction(max : largest)
  for (int at = 0; at < count; ++at) {
    const float sum = Adds ? left[at] + right[at] : right[at];
    const std::int32_t magnitude = magnitude_bits(sum);
    largest = magnitude > largest ? magnitude : largest;
    total[at] = with_one_nan(sum);
  }
  return largest;
}

}  // namespace

void apply_each(const Elementwise& operation, std::int64_t begin, std::int64_t end) {
  std::visit([=](const auto& held) { apply_in_vectors(held, begin, end); }, operation);
}

// A stretch at a time, so that the sums on the way stay in the cache.
bool finish_tree(const TreeTop& top, std::int64_t begin, std::int64_t end) {
  constexpr int stretch = 1024;
  alignas(64) float sums[max_tree_depth][stretch];
  std::int32_t largest = 0;
  for (std::int64_t first = begin; first < end; first += stretch) {
    const auto count = static_cast<int>(std::min<std::int64_t>(stretch, end - first));
    std::array<const float*, max_tree_depth> stack{};
    std::size_t depth = 0;
    for (int input = 0; input < top.input_count; ++input) {
      const float* sum = top.values_of(top.inputs[input]) + first;
      // The very last merge is left to the loop that writes the result.
      const int merges = top.inputs[input].merges - (input + 1 == top.input_count ? 1 : 0);
      for (int merge = 0; merge < merges; ++merge) {
        const float* const left = stack.at(--depth);
        float* const merged = sums[depth];
#pragma omp simd
        for (int at = 0; at < count; ++at) merged[at] = left[at] + sum[at];
        sum = merged;
      }
      stack.at(depth++) = sum;
    }
    float* const total = top.result + first;
    largest = std::max(largest, depth == 2 ? write_total<true>(stack[0], stack[1], count, total)
                                           : write_total<false>(nullptr, stack[0], count, total));
  }
  return std::isfinite(from_bits(largest));
}

}  // namespace weft::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::simd {

HWY_EXPORT(apply_each);
HWY_EXPORT(finish_tree);

void apply_each(const Elementwise& operation, std::int64_t begin, std::int64_t end) {
  HWY_DYNAMIC_DISPATCH(apply_each)(operation, begin, end);
}

bool finish_tree(const TreeTop& top, std::int64_t begin, std::int64_t end) {
  return HWY_DYNAMIC_DISPATCH(finish_tree)(top, begin, end);
}

}  // namespace weft::detail::simd
#endif
