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

static_assert(tile_negatives == lane_count && tile_centres % block_height == 0);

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

/// Turns the lane sums of `lane_count` pairs into slopes. Only the first `count` have a weight.
HWY_INLINE void score_pairs(const float* lanes, float sign, float weight, int count, float* slopes,
                            LaneLosses& losses) {
  alignas(64) float scores[lane_count];
  for (std::int64_t pair = 0; pair < lane_count; pair += width) {
    hn::Store(sum_neighbours<lane_count>(lanes + pair * lane_count), floats, scores + pair);
  }
#pragma omp simd
  for (int pair = 0; pair < lane_count; ++pair) {
    const PairOutcome outcome =
        pair_outcome<has_fma>(scores[pair], sign, pair < count ? weight : 0.0F);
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
class SampleKernel {
 public:
  SampleKernel(const SampleRows& rows, ContextPairs& pairs, const GradientWork& work)
      : rows_(rows),
        pairs_(pairs),
        negative_weight_(work.negative_weight),
        window_(static_cast<std::size_t>(work.window)) {}

  std::int64_t run() {
    for (std::size_t tile = 0; tile * tile_centres < rows_.centres; ++tile) {
      const std::size_t first = tile * tile_centres;
      const std::size_t end = std::min(first + tile_centres, rows_.centres);
      const float* const* const negatives = &rows_.negative[tile * tile_negatives];
      alignas(64) float slopes[tile_centres][tile_negatives];
      for (std::size_t top = first; top < end; top += strip_centres) {
        prefetch_negative(top);
        run_strip(top, std::min(top + strip_centres, end), negatives, slopes[top - first]);
      }
      MatrixProduct{.factors = &slopes[0][0],
                    .y_step = 1,
                    .k_step = tile_negatives,
                    .sources = &rows_.input[first],
                    .terms = static_cast<std::int64_t>(end - first),
                    .target = rows_.row_of(rows_.negative_gradients, tile * tile_negatives),
                    .target_rows = tile_negatives,
                    .dim = rows_.dim}
          .run();
    }
    finish_contexts(rows_.centres);
    return loss_units_;
  }

 private:
  HWY_INLINE void prefetch_negative(std::size_t top) const {
    static_assert(tile_centres / strip_centres == tile_negatives, "a strip fetches one negative");
    if (const std::size_t soon = tile_negatives + top / strip_centres; soon < rows_.negatives) {
      prefetch_row(rows_.negative[soon], rows_.dim);
    }
  }

  HWY_INLINE void run_strip(std::size_t top, std::size_t end, const float* const* negatives,
                            float* slopes) {
    alignas(64) float lanes[strip_centres][lanes_per_vector_of_pairs];
    constexpr std::size_t lookahead = 16;
    const std::size_t soon = top + lookahead < rows_.centres ? top + lookahead : top;
    dot_all(&rows_.input[top], negatives, rows_.dim, &lanes[0][0], &rows_.input[soon],
            &rows_.context[soon]);
    LaneLosses losses;
    for (std::size_t y = 0; y < strip_centres; ++y) {
      const Reach reach = top + y < end ? rows_.reach[top + y] : Reach{0, 0};
      const float weight = static_cast<float>(reach.before + reach.after) * negative_weight_;
      score_pairs(lanes[y], 1, weight, lane_count, slopes + y * tile_negatives, losses);
    }
    score_contexts(pairs_.first_of(end), losses);
    loss_units_ += losses.total();

    MatrixProduct{.factors = slopes,
                  .y_step = tile_negatives,
                  .k_step = 1,
                  .sources = negatives,
                  .terms = tile_negatives,
                  .target = rows_.row_of(rows_.input_gradients, top),
                  .target_rows = static_cast<std::int64_t>(end - top),
                  .dim = rows_.dim}
        .run();
    for (std::size_t centre = top; centre < end; ++centre) {
      combine<true>(pairs_.of_centre(centre), rows_.dim,
                    rows_.row_of(rows_.input_gradients, centre));
    }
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
      score_pairs(lanes, -1, 1, left, &pairs_.slopes[pairs_scored_], losses);
    }
  }

  /// Writes the gradients of the contexts before `end`, whose pairs all have slopes.
  HWY_INLINE void finish_contexts(std::size_t end) {
    for (; contexts_done_ < end; ++contexts_done_) {
      combine<false>(pairs_.of_context(contexts_done_), rows_.dim,
                     rows_.row_of(rows_.context_gradients, contexts_done_));
    }
  }

  const SampleRows& rows_;
  ContextPairs& pairs_;
  float negative_weight_;
  std::size_t window_;
  std::size_t pairs_scored_ = 0;
  std::size_t contexts_done_ = 0;
  std::int64_t loss_units_ = 0;
};

}  // namespace

std::int64_t run_sample(const SampleRows& rows, ContextPairs& pairs, const GradientWork& work) {
  return SampleKernel(rows, pairs, work).run();
}

}  // namespace weft::app::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::app::simd {

HWY_EXPORT(run_sample);

std::int64_t sample_gradients(const GradientWork& work, std::int64_t sample) {
  const SampleRows rows(work, sample);
  if (rows.centres == 0) return 0;
  thread_local const auto pairs = std::make_unique<ContextPairs>();  // too large for a stack
  pairs->list(rows);
  const std::int64_t loss = HWY_DYNAMIC_DISPATCH(run_sample)(rows, *pairs, work);
  rows.finish();
  return loss;
}

}  // namespace weft::app::simd
#endif
