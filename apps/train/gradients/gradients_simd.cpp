#include "train/gradients/gradients_simd.hpp"

#include <algorithm>
#include <memory>

#include "train/gradients/context_pairs.hpp"
#include "train/gradients/sample_rows.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "train/gradients/gradients_simd.cpp"
#include <hwy/foreach_target.h>

#include "train/gradients/lane_products.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::app::simd::HWY_NAMESPACE {
namespace {

static_assert(centres_per_negative == block_height, "a strip fetches one negative");

constexpr std::size_t strip_centres = block_height;
constexpr std::size_t lanes_per_vector_of_pairs = std::size_t{lane_count} * lane_count;

/// The loss of each lane, until it is added up. A lane has room for a strip's pairs at any weight.
struct LaneLosses {
  alignas(64) std::int32_t units[lane_count] = {};

  [[nodiscard]] HWY_INLINE std::int64_t total() const {
    std::int64_t sum = 0;
    for (const std::int32_t lane : units) sum += lane;
    return sum;
  }
};

/// Turns the lane sums of `lane_count` pairs into slopes.
template <class WeightOf>
HWY_INLINE void score_pairs(const float* lanes, float sign, WeightOf weight_of, float* slopes,
                            LaneLosses& losses) {
  alignas(64) float scores[lane_count];
  for (std::int64_t pair = 0; pair < lane_count; pair += width) {
    hn::Store(sum_lanes_of_pairs(lanes + pair * lane_count), floats, scores + pair);
  }
#pragma omp simd
  for (int pair = 0; pair < lane_count; ++pair) {
    const PairOutcome outcome = pair_outcome<has_fma>(scores[pair], sign, weight_of(pair));
    slopes[pair] = outcome.slope;
    losses.units[pair] += outcome.loss_units;
  }
}

HWY_INLINE void prefetch_row(const float* row, std::int64_t dim) {
  for (std::int64_t column = 0; column < dim; column += lane_count)
    __builtin_prefetch(row + column);
}

/// Works through a sample in strips of four centres, and finishes each gradient as soon as it can,
/// while the rows that it needs are still in the first cache.
template <std::size_t Negatives>
class SampleKernel {
 public:
  SampleKernel(const GradientWork& work, const SampleRows& rows, ContextPairs& pairs,
               const GradientSink& sink)
      : rows_(rows),
        pairs_(pairs),
        sink_(sink),
        negative_weight_(work.negative_weight),
        window_(static_cast<std::size_t>(work.window)) {}

  std::int64_t run() {
    constexpr std::size_t tile_centres = centres_per_negative * Negatives;
    for (std::size_t tile = 0; tile * tile_centres < rows_.centres; ++tile) {
      const std::size_t first = tile * tile_centres;
      const std::size_t end = std::min(first + tile_centres, rows_.centres);
      const float* const* const negatives = &rows_.negative[tile * Negatives];
      alignas(64) float slopes[tile_centres * Negatives];
      for (std::size_t top = first; top < end; top += strip_centres) {
        run_strip(top, std::min(top + strip_centres, end), negatives,
                  slopes + (top - first) * Negatives);
      }
      MatrixProduct{.factors = slopes,
                    .y_step = 1,
                    .k_step = Negatives,
                    .sources = &rows_.input[first],
                    .terms = static_cast<std::int64_t>(end - first),
                    .target = rows_.gradients,
                    .target_rows = Negatives,
                    .dim = rows_.dim}
          .run();
      hand_over(rows_.first_negative, tile * Negatives, Negatives);
    }
    finish_contexts(rows_.centres);
    return loss_units_;
  }

 private:
  HWY_INLINE void run_strip(std::size_t top, std::size_t end, const float* const* negatives,
                            float* slopes) {
    constexpr std::size_t pairs = strip_centres * Negatives;
    alignas(64) float lanes[pairs * lane_count];
    const std::size_t soon = top + SampleRows::lookahead;
    dot_all<Negatives>(&rows_.input[top], negatives, rows_.dim, lanes, &rows_.input[soon]);
    alignas(64) float weights[pairs];
    for (std::size_t y = 0; y < strip_centres; ++y) {
      const Reach reach = top + y < end ? rows_.reach[top + y] : Reach{0, 0};
      std::fill_n(weights + y * Negatives, Negatives,
                  static_cast<float>(reach.before + reach.after) * negative_weight_);
    }
    LaneLosses losses;
    for (std::size_t first = 0; first < pairs; first += lane_count) {
      const float* const some = weights + first;
      score_pairs(
          lanes + first * lane_count, 1, [some](int pair) { return some[pair]; }, slopes + first,
          losses);
    }
    prefetch_row(rows_.negative[Negatives + top / strip_centres], rows_.dim);
    score_contexts(pairs_.first_of(end), losses);
    loss_units_ += losses.total();

    MatrixProduct{.factors = slopes,
                  .y_step = Negatives,
                  .k_step = 1,
                  .sources = negatives,
                  .terms = Negatives,
                  .target = rows_.gradients,
                  .target_rows = strip_centres,
                  .dim = rows_.dim,
                  .soon = &rows_.context[soon]}
        .run();
    for (std::size_t centre = top; centre < end; ++centre)
      combine<true>(pairs_.of_centre(centre), rows_.dim, gradient(centre - top));
    hand_over(rows_.first_input, top, end - top);
    finish_contexts(end - std::min(end, window_));
  }

  /// Gives slopes to at least the pairs before `end`.
  HWY_INLINE void score_contexts(std::size_t end, LaneLosses& losses) {
    for (; pairs_scored_ < end; pairs_scored_ += lane_count) {
      alignas(64) float lanes[lanes_per_vector_of_pairs];
      for (std::size_t at = 0; at < lane_count; at += block_height) {
        dot_each(&pairs_.centre_rows[pairs_scored_ + at], &pairs_.context_rows[pairs_scored_ + at],
                 rows_.dim, lanes + at * lane_count);
      }
      const auto left = static_cast<int>(pairs_.first_of(rows_.centres) - pairs_scored_);
      score_pairs(
          lanes, -1, [left](int pair) { return pair < left ? 1.0F : 0.0F; },
          &pairs_.slopes[pairs_scored_], losses);
    }
  }

  /// Hands over the gradients of the contexts before `end`, whose pairs all have slopes.
  HWY_INLINE void finish_contexts(std::size_t end) {
    while (contexts_done_ < end) {
      const std::size_t count = std::min(end - contexts_done_, strip_centres);
      for (std::size_t at = 0; at < count; ++at)
        combine<false>(pairs_.of_context(contexts_done_ + at), rows_.dim, gradient(at));
      hand_over(rows_.first_context, contexts_done_, count);
      contexts_done_ += count;
    }
  }

  [[nodiscard]] HWY_INLINE float* gradient(std::size_t row) const {
    return rows_.gradients + static_cast<std::int64_t>(row) * rows_.dim;
  }

  HWY_INLINE void hand_over(std::int64_t origin, std::size_t first, std::size_t count) const {
    sink_(origin + static_cast<std::int64_t>(first), static_cast<std::int64_t>(count),
          rows_.gradients);
  }

  const SampleRows& rows_;
  ContextPairs& pairs_;
  const GradientSink& sink_;
  float negative_weight_;
  std::size_t window_;
  std::size_t pairs_scored_ = 0;
  std::size_t contexts_done_ = 0;
  std::int64_t loss_units_ = 0;
};

}  // namespace

std::int64_t run_sample(const GradientWork& work, const SampleRows& rows, ContextPairs& pairs,
                        const GradientSink& sink) {
  if (work.pairs.tile_negatives == 8) return SampleKernel<8>(work, rows, pairs, sink).run();
  return SampleKernel<16>(work, rows, pairs, sink).run();
}

}  // namespace weft::app::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::app::simd {

HWY_EXPORT(run_sample);

Loss sample_gradients(const GradientWork& work, const SampleRows& rows, const GradientSink& sink) {
  thread_local const auto pairs = std::make_unique<ContextPairs>();  // too large for a stack
  pairs->list(rows);
  return {HWY_DYNAMIC_DISPATCH(run_sample)(work, rows, *pairs, sink),
          static_cast<std::int64_t>(pairs->first_of(rows.centres))};
}

}  // namespace weft::app::simd
#endif
