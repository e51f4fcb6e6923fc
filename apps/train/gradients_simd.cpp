#include "train/gradients_simd.hpp"

#include <algorithm>

#include "train/sample_rows.hpp"
#include "weft/core/lanes.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "train/gradients_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::app::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, lane_count> floats;
using Floats = hn::Vec<decltype(floats)>;
constexpr std::int64_t width = hn::MaxLanes(floats);

// Products are done in blocks of 4 x `block_width` vectors that stay in registers: AVX-512 has 32
// of those, and AVX2 has 16.
constexpr std::int64_t block_height = 4;
constexpr std::int64_t block_width = width == 16 ? 4 : 2;

constexpr std::int64_t negative_pairs = std::int64_t{tile_centres} * tile_negatives;
constexpr std::int64_t max_context_pairs = std::int64_t{tile_centres} * 2 * max_window;

/// The pairs of a tile's centres with their contexts, in the order of the sums. One flat list,
/// because a loop over each centre's random number of contexts would be mispredicted.
struct ContextPairs {
  std::int64_t count = 0;
  std::uint8_t centre[max_context_pairs + lane_count];
  std::uint8_t context[max_context_pairs + lane_count];
};
static_assert(block_tokens <= 256, "positions in a sample are bytes");

HWY_INLINE void list_contexts(const SampleRows& rows, int first, int end, ContextPairs& list) {
  // Writes too many, and then takes them back.
  const auto add = [&list](int centre, int first_context, int count) {
    int done = 0;
    do {
      for (int at = 0; at < 8; ++at) {
        list.centre[list.count + done + at] = static_cast<std::uint8_t>(centre);
        list.context[list.count + done + at] = static_cast<std::uint8_t>(first_context + done + at);
      }
      done += 8;
    } while (done < count);
    list.count += count;
  };
  list.count = 0;
  for (int centre = first; centre < end; ++centre) {
    add(centre, centre - rows.reach[centre].before, rows.reach[centre].before);
    add(centre, centre + 1, rows.reach[centre].after);
  }
  // Valid rows for the loops that run on to a whole number of vectors.
  std::fill_n(list.centre + list.count, lane_count, static_cast<std::uint8_t>(first));
  std::fill_n(list.context + list.count, lane_count, static_cast<std::uint8_t>(first));
}

/// Writes the lane sums of every centre of a tile with every negative.
HWY_INLINE void multiply_negatives(const float* const* centres, const float* const* negatives,
                                   std::int64_t dim, float* lanes) {
  for (std::int64_t top = 0; top < tile_centres; top += block_height) {
    for (std::int64_t left = 0; left < tile_negatives; left += block_width) {
      for (std::int64_t lane = 0; lane < lane_count; lane += width) {
        Floats sums[block_height][block_width];
        for (auto& line : sums) {
          for (Floats& sum : line) sum = hn::Zero(floats);
        }
        std::int64_t column = lane;
        do {
          for (std::int64_t y = 0; y < block_height; ++y) {
            const Floats centre = hn::LoadU(floats, centres[top + y] + column);
            for (std::int64_t x = 0; x < block_width; ++x) {
              sums[y][x] =
                  hn::MulAdd(centre, hn::LoadU(floats, negatives[left + x] + column), sums[y][x]);
            }
          }
          column += lane_count;
        } while (column < dim);
        for (std::int64_t y = 0; y < block_height; ++y) {
          for (std::int64_t x = 0; x < block_width; ++x) {
            const std::int64_t pair = (top + y) * tile_negatives + left + x;
            hn::Store(sums[y][x], floats, lanes + pair * lane_count + lane);
          }
        }
      }
    }
  }
}

/// Writes the lane sums of `lane_count` of the listed pairs, from `first` on.
HWY_INLINE void multiply_contexts(const SampleRows& rows, const ContextPairs& list,
                                  std::int64_t first, float* lanes) {
  for (std::int64_t top = 0; top < lane_count; top += block_height) {
    for (std::int64_t lane = 0; lane < lane_count; lane += width) {
      Floats sums[block_height];
      for (Floats& sum : sums) sum = hn::Zero(floats);
      std::int64_t column = lane;
      do {
        for (std::int64_t y = 0; y < block_height; ++y) {
          const std::int64_t pair = first + top + y;
          sums[y] =
              hn::MulAdd(hn::LoadU(floats, rows.input[list.centre[pair]] + column),
                         hn::LoadU(floats, rows.context[list.context[pair]] + column), sums[y]);
        }
        column += lane_count;
      } while (column < rows.dim);
      for (std::int64_t y = 0; y < block_height; ++y) {
        hn::Store(sums[y], floats, lanes + (top + y) * lane_count + lane);
      }
    }
  }
}

/// The sums of `Count` neighbouring values, for a vector of such groups. Adding neighbours level by
/// level is the lane order, whatever the width of a vector.
template <std::int64_t Count>
HWY_INLINE Floats sum_neighbours(const float* values) {
  if constexpr (Count == 1) {
    return hn::Load(floats, values);
  } else {
    const Floats low = sum_neighbours<Count / 2>(values);
    const Floats high = sum_neighbours<Count / 2>(values + Count / 2 * width);
#if HWY_TARGET == HWY_SCALAR
    return hn::Add(low, high);
#else
    return hn::Add(hn::ConcatEven(floats, high, low), hn::ConcatOdd(floats, high, low));
#endif
  }
}

/// Turns the lane sums of `lane_count` pairs into slopes, and returns their loss.
HWY_INLINE std::int64_t judge(const float* lanes, float sign, const float* weights, float* slopes) {
  alignas(64) float scores[lane_count];
  for (std::int64_t pair = 0; pair < lane_count; pair += width) {
    hn::Store(sum_neighbours<lane_count>(lanes + pair * lane_count), floats, scores + pair);
  }
  std::int32_t loss_units = 0;  // the largest weight and loss leave room for 16 of them
#pragma omp simd reduction(+ : loss_units)
  for (int pair = 0; pair < lane_count; ++pair) {
    const PairOutcome outcome = pair_outcome(scores[pair], sign, weights[pair]);
    slopes[pair] = outcome.slope;
    loss_units += outcome.loss_units;
  }
  return loss_units;
}

/// A matrix product with slopes on the left: target row y is the sum, over `terms` values of k in
/// order, of `slopes[y * y_step + k * k_step]` times source row k.
struct Product {
  const float* slopes;
  std::int64_t y_step;
  std::int64_t k_step;
  const float* const* sources;
  std::int64_t terms;
  float* target;
  std::int64_t target_rows;
  std::int64_t dim;
};

template <std::int64_t Width>
HWY_INLINE void multiply_block(const Product& product, std::int64_t top, std::int64_t column) {
  Floats sums[block_height][Width];
  for (auto& line : sums) {
    for (Floats& sum : line) sum = hn::Zero(floats);
  }
  std::int64_t k = 0;
  do {
    for (std::int64_t y = 0; y < block_height; ++y) {
      const Floats slope =
          hn::Set(floats, product.slopes[(top + y) * product.y_step + k * product.k_step]);
      for (std::int64_t x = 0; x < Width; ++x) {
        sums[y][x] = hn::MulAdd(slope, hn::LoadU(floats, product.sources[k] + column + x * width),
                                sums[y][x]);
      }
    }
  } while (++k < product.terms);
  for (std::int64_t y = 0; y < block_height; ++y) {
    if (top + y >= product.target_rows) continue;
    for (std::int64_t x = 0; x < Width; ++x) {
      hn::StoreU(sums[y][x], floats, product.target + (top + y) * product.dim + column + x * width);
    }
  }
}

HWY_INLINE void multiply(const Product& product) {
  for (std::int64_t top = 0; top < product.target_rows; top += block_height) {
    std::int64_t column = 0;
    for (; column + block_width * width <= product.dim; column += block_width * width) {
      multiply_block<block_width>(product, top, column);
    }
    for (; column < product.dim; column += width) multiply_block<1>(product, top, column);
  }
}

HWY_INLINE void add_contexts(const SampleRows& rows, const ContextPairs& list,
                             const float* slopes) {
  const std::int64_t dim = rows.dim;
  const std::int64_t count = list.count;
  for (std::int64_t pair = 0; pair < count; ++pair) {
    const Floats slope = hn::Set(floats, slopes[pair]);
    const float* const input = rows.input[list.centre[pair]];
    const float* const context = rows.context[list.context[pair]];
    float* const for_input = rows.input_gradients + list.centre[pair] * dim;
    float* const for_context = rows.context_gradients + list.context[pair] * dim;
    for (std::int64_t column = 0; column < dim; column += width) {
      hn::StoreU(hn::MulAdd(slope, hn::LoadU(floats, context + column),
                            hn::LoadU(floats, for_input + column)),
                 floats, for_input + column);
      hn::StoreU(hn::MulAdd(slope, hn::LoadU(floats, input + column),
                            hn::LoadU(floats, for_context + column)),
                 floats, for_context + column);
    }
  }
}

HWY_INLINE void prefetch_row(const float* row, std::int64_t dim) {
  for (std::int64_t column = 0; column < dim; column += lane_count)
    __builtin_prefetch(row + column, 0, 2);
}

/// Returns the loss. Leaves the input gradients ready for the contexts to be added.
HWY_INLINE std::int64_t train_negatives(const SampleRows& rows, int first, int count,
                                        float negative_weight) {
  const float* const* const centres = rows.input.data() + first;
  const float* const* const negatives = rows.negative.data() + first;
  alignas(64) float lanes[negative_pairs * lane_count];
  alignas(64) float slopes[negative_pairs];
  multiply_negatives(centres, negatives, rows.dim, lanes);

  static_assert(tile_negatives == lane_count && tile_centres == tile_negatives);
  std::int64_t loss_units = 0;
  for (std::int64_t centre = 0; centre < tile_centres; ++centre) {
    if (const auto soon = static_cast<std::size_t>(first + tile_centres + centre);
        soon < static_cast<std::size_t>(rows.negatives)) {
      prefetch_row(rows.input[soon], rows.dim);
      prefetch_row(rows.context[soon], rows.dim);
      prefetch_row(rows.negative[soon], rows.dim);
    }
    const Reach reach = centre < count ? rows.reach[first + centre] : Reach{0, 0};
    alignas(64) float weights[lane_count];
    std::fill_n(weights, lane_count,
                static_cast<float>(reach.before + reach.after) * negative_weight);
    loss_units += judge(lanes + centre * tile_negatives * lane_count, 1, weights,
                        slopes + centre * tile_negatives);
  }
  multiply({slopes, tile_negatives, 1, negatives, tile_negatives,
            rows.input_gradients + first * rows.dim, count, rows.dim});
  multiply({slopes, 1, tile_negatives, centres, count, rows.negative_gradients + first * rows.dim,
            tile_negatives, rows.dim});
  return loss_units;
}

HWY_INLINE Loss train_contexts(const SampleRows& rows, int first, int count) {
  ContextPairs list;
  list_contexts(rows, first, first + count, list);
  alignas(64) float slopes[max_context_pairs];
  Loss loss{0, list.count};
  for (std::int64_t pair = 0; pair < list.count; pair += lane_count) {
    alignas(64) float lanes[lane_count * lane_count];
    alignas(64) float weights[lane_count];
    const auto left = static_cast<int>(list.count - pair);
    for (int at = 0; at < lane_count; ++at) weights[at] = at < left ? 1.0F : 0.0F;
    multiply_contexts(rows, list, pair, lanes);
    loss.units += judge(lanes, -1, weights, slopes + pair);
  }
  add_contexts(rows, list, slopes);
  return loss;
}

}  // namespace

Loss sample_gradients(const GradientWork& work, std::int64_t sample) {
  const SampleRows rows(work, sample);
  std::fill_n(rows.context_gradients, rows.centres * rows.dim, 0.0F);
  Loss loss;
  for (int first = 0; first < rows.centres; first += tile_centres) {
    const int count = std::min(tile_centres, rows.centres - first);
    loss.units += train_negatives(rows, first, count, work.negative_weight);
    loss += train_contexts(rows, first, count);
  }
  rows.finish();
  return loss;
}

}  // namespace weft::app::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::app::simd {

HWY_EXPORT(sample_gradients);

Loss sample_gradients(const GradientWork& work, std::int64_t sample) {
  return HWY_DYNAMIC_DISPATCH(sample_gradients)(work, sample);
}

}  // namespace weft::app::simd
#endif
