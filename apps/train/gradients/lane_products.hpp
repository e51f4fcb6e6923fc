// The register-blocked products of gradients_simd.cpp. Highway includes this once for each
// instruction set, and this guard lets it.
#if defined(WEFT_TRAIN_LANE_PRODUCTS_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_TRAIN_LANE_PRODUCTS_HPP
#undef WEFT_TRAIN_LANE_PRODUCTS_HPP
#else
#define WEFT_TRAIN_LANE_PRODUCTS_HPP
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "weft/core/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::app::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Every row here has a length, `dim`, that is a multiple of `lane_count`.
inline constexpr hn::CappedTag<float, lane_count> floats;
using Floats = hn::Vec<decltype(floats)>;
inline constexpr std::int64_t width = hn::MaxLanes(floats);

// Highway's MulAdd rounds twice where it has no instruction for it, as on SSE4.
#if HWY_NATIVE_FMA || !HWY_ARCH_X86 || defined(__FMA__)
inline constexpr bool has_fma = true;
#else
inline constexpr bool has_fma = false;
#endif

HWY_INLINE Floats mul_add_by_lane(Floats left, Floats right, Floats addend) {
  alignas(64) float lanes[3][width];
  hn::Store(left, floats, lanes[0]);
  hn::Store(right, floats, lanes[1]);
  hn::Store(addend, floats, lanes[2]);
  for (int at = 0; at < width; ++at)
    lanes[2][at] = multiply_add<has_fma>(lanes[0][at], lanes[1][at], lanes[2][at]);
  return hn::Load(floats, lanes[2]);
}

#if HWY_TARGET == HWY_SSE4
[[gnu::cold]] HWY_NOINLINE inline Floats mul_add_near_tie(Floats left, Floats right,
                                                          Floats addend) {
  return mul_add_by_lane(left, right, addend);
}

// In doubles the product is exact, and rounding twice errs only if the first lands on a tie of the
// second. That is rare, and shows in the low bits unless the result is subnormal.
HWY_INLINE Floats mul_add(Floats left, Floats right, Floats addend) {
  const hn::Full128<double> doubles;
  const hn::Full128<std::int32_t> words;
  const hn::Half<decltype(floats)> two;
  const auto in_doubles = [&](auto half) HWY_ATTR {
    return hn::Add(hn::Mul(hn::PromoteTo(doubles, half(left)), hn::PromoteTo(doubles, half(right))),
                   hn::PromoteTo(doubles, half(addend)));
  };
  const auto low = in_doubles([&](Floats all) HWY_ATTR { return hn::LowerHalf(two, all); });
  const auto high = in_doubles([&](Floats all) HWY_ATTR { return hn::UpperHalf(two, all); });
  const Floats result = hn::Combine(floats, hn::DemoteTo(two, high), hn::DemoteTo(two, low));

  const auto dropped =
      hn::ShiftLeft<3>(hn::ConcatEven(words, hn::BitCast(words, high), hn::BitCast(words, low)));
  const auto is_tie = hn::Eq(dropped, hn::Set(words, INT32_MIN));
  // Without the sign, and moved so that zero is the largest.
  const auto size =
      hn::Add(hn::ShiftLeft<1>(hn::BitCast(words, result)), hn::Set(words, INT32_MAX));
  const auto is_tiny = hn::Lt(size, hn::Set(words, INT32_MIN + (1 << 24)));
  if (HWY_LIKELY(hn::AllFalse(words, hn::Or(is_tie, is_tiny)))) return result;
  return mul_add_near_tie(left, right, addend);
}
#else
HWY_INLINE Floats mul_add(Floats left, Floats right, Floats addend) {
  return HWY_NATIVE_FMA ? hn::MulAdd(left, right, addend) : mul_add_by_lane(left, right, addend);
}
#endif

/// GCC would load it anew for each product, and loads are what these loops are short of.
HWY_INLINE Floats load_once(const float* source) {
  Floats values = hn::LoadU(floats, source);  // NOLINT(misc-const-correctness): on x86
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("" : "+v"(values.raw));
#endif
  return values;
}

// A block of sums stays in registers: AVX-512 has 32 of those, and AVX2 has 16.
inline constexpr std::int64_t block_height = 4;
inline constexpr std::int64_t block_width = width == 16 ? 4 : 2;

template <std::int64_t Width>
struct Block {
  Floats sums[block_height][Width];

  HWY_INLINE Block() {
    for (auto& line : sums) {
      for (Floats& sum : line) sum = hn::Zero(floats);
    }
  }

  /// `sums[y][x]` goes to `target + y * y_step + x * x_step`.
  HWY_INLINE void store(float* target, std::int64_t y_step, std::int64_t x_step) const {
    for (std::int64_t y = 0; y < block_height; ++y) {
      for (std::int64_t x = 0; x < Width; ++x)
        hn::StoreU(sums[y][x], floats, target + y * y_step + x * x_step);
    }
  }
};

/// Writes the lane sums of each of `block_height` left rows with each of `Count` right rows.
///
/// Meanwhile it asks for the `block_height` rows of `soon`, a line at a time. All at once, they
/// would fill the processor's queue of misses, and stall it.
template <std::int64_t Count>
HWY_NOINLINE void dot_all(const float* const* left, const float* const* right, std::int64_t dim,
                          float* lanes, const float* const* soon) {
  for (std::int64_t first = 0; first < Count; first += block_width) {
    const float* const wanted = soon[first * block_height / Count];
    for (std::int64_t lane = 0; lane < lane_count; lane += width) {
      Block<block_width> block;
      std::int64_t column = lane;
      do {
        __builtin_prefetch(wanted + column);
        Floats others[block_width];
        for (std::int64_t x = 0; x < block_width; ++x)
          others[x] = load_once(right[first + x] + column);
        for (std::int64_t y = 0; y < block_height; ++y) {
          const Floats value = load_once(left[y] + column);
          for (std::int64_t x = 0; x < block_width; ++x)
            block.sums[y][x] = mul_add(value, others[x], block.sums[y][x]);
        }
        column += lane_count;
      } while (column < dim);
      block.store(lanes + first * lane_count + lane, Count * lane_count, lane_count);
    }
  }
}

/// Writes the lane sums of each of `block_height` left rows with the right row beside it.
HWY_INLINE void dot_each(const float* const* left, const float* const* right, std::int64_t dim,
                         float* lanes) {
  constexpr std::int64_t parts = lane_count / width;
  Block<parts> block;
  std::int64_t column = 0;
  do {
    for (std::int64_t y = 0; y < block_height; ++y) {
      for (std::int64_t x = 0; x < parts; ++x) {
        const std::int64_t at = column + x * width;
        block.sums[y][x] = mul_add(hn::LoadU(floats, left[y] + at),
                                   hn::LoadU(floats, right[y] + at), block.sums[y][x]);
      }
    }
    column += lane_count;
  } while (column < dim);
  block.store(lanes, lane_count, width);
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

/// The dot products of a vector of pairs, from their lane sums.
HWY_INLINE Floats sum_lanes_of_pairs(const float* lanes) {
#if HWY_TARGET == HWY_AVX2
  // The same order, with few shuffles that cross the halves of a vector, which are slow.
  const auto neighbours = [](__m256 low, __m256 high) HWY_ATTR {
    return _mm256_add_ps(_mm256_shuffle_ps(low, high, 0x88), _mm256_shuffle_ps(low, high, 0xdd));
  };
  const auto fours = [&](const float* first) HWY_ATTR {
    const auto of_pair = [&](std::int64_t pair)
                             HWY_ATTR { return hn::Load(floats, first + pair * lane_count).raw; };
    return Floats{
        neighbours(neighbours(of_pair(0), of_pair(1)), neighbours(of_pair(2), of_pair(3)))};
  };
  const auto eights = [&](const float* first) HWY_ATTR {
    const Floats low = fours(first);
    const Floats high = fours(first + std::int64_t{4} * lane_count);
    return hn::Add(hn::ConcatLowerLower(floats, high, low),
                   hn::ConcatUpperUpper(floats, high, low));
  };
  return hn::Add(eights(lanes), eights(lanes + width));
#else
  return sum_neighbours<lane_count>(lanes);
#endif
}

/// Target row y is the sum, over k from 0 to `terms` - 1 in order, of source row k times
/// `factors[y * y_step + k * k_step]`. The target's rows are a multiple of `block_height`.
struct MatrixProduct {
  const float* factors;
  std::int64_t y_step;
  std::int64_t k_step;
  const float* const* sources;
  std::int64_t terms;
  float* target;
  std::int64_t target_rows;
  std::int64_t dim;
  const float* const* soon = nullptr;  ///< As in `dot_all`, or null.

  HWY_INLINE void run() const {
    for (std::int64_t top = 0; top < target_rows; top += block_height) {
      std::int64_t column = 0;
      for (; column + block_width * width <= dim; column += block_width * width) {
        run_block<block_width>(top, column);
      }
      for (; column < dim; column += width) run_block<1>(top, column);
    }
  }

  template <std::int64_t Width>
  HWY_INLINE void run_block(std::int64_t top, std::int64_t column) const {
    for (std::int64_t y = 0; soon != nullptr && y < block_height; ++y) {
      for (std::int64_t at = 0; at < Width * width; at += lane_count)
        __builtin_prefetch(soon[y] + column + at);
    }
    Block<Width> block;
    std::int64_t k = 0;
    do {
      Floats source[Width];
      for (std::int64_t x = 0; x < Width; ++x)
        source[x] = load_once(sources[k] + column + x * width);
      for (std::int64_t y = 0; y < block_height; ++y) {
        const Floats factor = hn::Set(floats, factors[(top + y) * y_step + k * k_step]);
        for (std::int64_t x = 0; x < Width; ++x)
          block.sums[y][x] = mul_add(factor, source[x], block.sums[y][x]);
      }
    } while (++k < terms);
    block.store(target + top * dim + column, dim, width);
  }
};

template <std::int64_t Width, bool Adds, class Terms>
HWY_INLINE void combine_columns(Terms terms, std::int64_t column, float* target) {
  Floats sums[Width];
  for (std::int64_t x = 0; x < Width; ++x) {
    sums[x] = Adds ? hn::LoadU(floats, target + column + x * width) : hn::Zero(floats);
  }
  for (; terms.has_more(); terms.advance()) {
    const Floats factor = hn::Set(floats, terms.factor());
    const float* const row = terms.row() + column;
    for (std::int64_t x = 0; x < Width; ++x) {
      sums[x] = mul_add(factor, hn::LoadU(floats, row + x * width), sums[x]);
    }
  }
  for (std::int64_t x = 0; x < Width; ++x) hn::StoreU(sums[x], floats, target + column + x * width);
}

/// Sets `target` to the sum of some rows times their factors, or with `Adds`, adds that to it.
template <bool Adds, class Terms>
HWY_INLINE void combine(const Terms& terms, std::int64_t dim, float* target) {
  std::int64_t column = 0;
  for (; column + 8 * width <= dim; column += 8 * width) {
    combine_columns<8, Adds>(terms, column, target);
  }
  for (; column + 2 * width <= dim; column += 2 * width) {
    combine_columns<2, Adds>(terms, column, target);
  }
  for (; column < dim; column += width) combine_columns<1, Adds>(terms, column, target);
}

}  // namespace weft::app::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
