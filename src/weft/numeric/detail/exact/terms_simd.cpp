// Exact sums at the speed of memory. Terms come in blocks that stay in the first cache. Adding a
// large constant to a term rounds it to a fixed unit, and leaves it in the low bits as an integer;
// those are summed. What the rounding left over is exact, and goes round again with a finer unit.
// A pass takes 102 bits from the top of the block, and one pass is nearly always all.

#include <algorithm>
#include <cmath>

#include "weft/numeric/detail/exact/terms.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/numeric/detail/exact/terms_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<double, 8> doubles;
constexpr hn::RebindToUnsigned<decltype(doubles)> words;
constexpr hn::Rebind<float, decltype(doubles)> singles;
using Doubles = hn::Vec<decltype(doubles)>;
using Words = hn::Vec<decltype(words)>;

constexpr int lanes = static_cast<int>(hn::MaxLanes(doubles));
constexpr int block = 512;
constexpr int line = 8;  // doubles in a cache line
constexpr int level_bits = 51;
/// A block with a term of 2^this or more is added term by term. So is one that is not finite.
constexpr int largest_top = 1000;

HWY_INLINE Doubles load_doubles(const double* values) {
  return hn::LoadU(doubles, values);
}

HWY_INLINE Doubles load_doubles(const float* values) {
  return hn::PromoteTo(doubles, hn::LoadU(singles, values));
}

/// Bounds the exponents of many values. They are compared in the upper halves of their words, since
/// few processors have a maximum of 64-bit integers.
class ExponentRange {
 public:
  HWY_INLINE ExponentRange() : most_(hn::Zero(halves)), least_(hn::Set(halves, INT32_MAX)) {}

  HWY_INLINE void include(Doubles values) {
#if HWY_TARGET == HWY_SCALAR
    const auto fields = hn::Set(
        halves,
        static_cast<std::int32_t>(same_bits<std::uint64_t>(values.raw) >> 32U & 0x7FF0'0000));
#else
    const auto fields = hn::BitCast(
        halves, hn::And(hn::BitCast(words, values), hn::Set(words, 0x7FF0'0000'0000'0000)));
#endif
    most_ = hn::Max(most_, fields);
    least_ = hn::Min(least_, fields);
  }

  /// All are under 2^this.
  [[nodiscard]] HWY_INLINE int top() const {
    return (hn::GetLane(hn::MaxOfLanes(halves, most_)) >> 20) - 1022;
  }

  /// All are at least 2^this, unless it is -1023.
  [[nodiscard]] HWY_INLINE int bottom() const {
    constexpr int count = static_cast<int>(hn::MaxLanes(halves));
    alignas(64) std::int32_t fields[count];
    hn::Store(least_, halves, fields);
    std::int32_t least = INT32_MAX;
    for (int half = count - 1; half >= 0; half -= 2) least = std::min(least, fields[half]);
    return (least >> 20) - 1023;
  }

 private:
  static constexpr hn::CappedTag<std::int32_t, 16> halves{};

  hn::Vec<decltype(halves)> most_;
  hn::Vec<decltype(halves)> least_;
};

/// Sums the `level_bits` bits of many values from 2^`top` down.
class Level {
 public:
  HWY_INLINE explicit Level(int top)
      : unit(std::max(top - level_bits, -1074)),
        shifter_(hn::Set(doubles, 1.5 * power(unit + 52))),
        total_(hn::Zero(words)) {}

  /// Returns what is left of the values, which is under 2^`unit`.
  HWY_INLINE Doubles take(Doubles values) {
    const Doubles shifted = hn::Add(values, shifter_);
    total_ = hn::Add(total_, hn::BitCast(words, shifted));
    return hn::Sub(values, hn::Sub(shifted, shifter_));
  }

  HWY_INLINE void finish(int count, ExactSum& sum) const {
    const auto units = static_cast<std::int64_t>(hn::GetLane(hn::SumOfLanes(words, total_)) -
                                                 static_cast<std::uint64_t>(count) *
                                                     hn::GetLane(hn::BitCast(words, shifter_)));
    const double scale = power(unit + 52);
    sum += static_cast<double>(units >> 32) * 0x1p-20 * scale;
    sum += static_cast<double>(units & 0xFFFF'FFFF) * 0x1p-52 * scale;
  }

  int unit;

 private:
  static double power(int exponent) {
    return same_bits<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
  }

  Doubles shifter_;
  Words total_;
};

/// Of a whole number of lines, all under 2^`top`. `rest` may be `terms`. Meanwhile it asks for the
/// block at `next`, so that memory is never idle.
template <class Next>
HWY_INLINE void add_block(const double* terms, int count, int top, double* rest, const Next* next,
                          ExactSum& sum) {
  if (top > largest_top) {
    for (int at = 0; at < count; ++at) sum += terms[at];
    return;
  }
  for (;; terms = rest) {
    Level upper(top);
    Level lower(upper.unit);
    Doubles any_left = hn::Zero(doubles);
    for (int start = 0; start < count; start += line) {
      __builtin_prefetch(next + start);
      for (int at = start; at < start + line; at += lanes) {
        const Doubles left = lower.take(upper.take(load_doubles(terms + at)));
        hn::Store(left, doubles, rest + at);
        any_left = hn::Or(any_left, left);
      }
    }
    upper.finish(count, sum);
    lower.finish(count, sum);
    if (hn::AllTrue(words, hn::Eq(hn::BitCast(words, hn::Abs(any_left)), hn::Zero(words)))) return;
    ExponentRange range;
    for (int at = 0; at < count; at += lanes) range.include(load_doubles(rest + at));
    top = range.top();
  }
}

/// One array's part of a block, dense and padded with zeros to whole lines.
template <class T>
struct Operand {
  const T* values;
  const T* next;
  alignas(64) T copy[block];

  void fetch(const TermArray& array, std::int64_t first, int count, bool has_next) {
    const Strides& strides = array.strides;
    values = next = copy;
    if (strides.is_dense(sizeof(T)) && count % line == 0) {
      values = reinterpret_cast<const T*>(array.values) + first;
      next = has_next ? values + block : values;
      return;
    }
    const std::int64_t row = strides.axes == 0 ? 1 : strides.shape[strides.axes - 1];
    const std::int64_t step = strides.axes == 0 ? 0 : strides.bytes[strides.axes - 1];
    for (std::int64_t at = 0; at < count;) {
      const std::byte* place = array.values + strides.offset_of(first + at);
      const std::int64_t end = std::min<std::int64_t>(count, at + row - (first + at) % row);
      for (; at < end; ++at, place += step) copy[at] = *reinterpret_cast<const T*>(place);
    }
    std::fill(copy + count, copy + (count + line - 1) / line * line, 0);
  }
};

template <class T>
HWY_INLINE void add_values(const Operand<T>& terms, int count, ExactSum& sum) {
  alignas(64) double rest[block];
  ExponentRange range;
  for (int at = 0; at < count; at += lanes) {
    const Doubles values = load_doubles(terms.values + at);
    range.include(values);
    if constexpr (std::is_same_v<T, float>) hn::Store(values, doubles, rest + at);
  }
  if constexpr (std::is_same_v<T, float>) {
    add_block(rest, count, range.top(), rest, terms.next, sum);
  } else {
    add_block(terms.values, count, range.top(), rest, terms.next, sum);
  }
}

/// The product of two floats is a double.
HWY_INLINE void add_products(const Operand<float>& left, const Operand<float>& right, int count,
                             ExactSum& sum) {
  alignas(64) double products[block];
  ExponentRange range;
  for (int at = 0; at < count; at += lanes) {
    const Doubles product =
        hn::Mul(load_doubles(left.values + at), load_doubles(right.values + at));
    range.include(product);
    hn::Store(product, doubles, products + at);
  }
  for (int at = 0; at < count; at += 2 * line) __builtin_prefetch(right.next + at);
  add_block(products, count, range.top(), products, left.next, sum);
}

HWY_INLINE bool any_is_too_small(const double* left, const double* right, int count) {
  const Doubles least = hn::Set(doubles, std::ldexp(1.0, least_splittable_product));
  for (int at = 0; at < count; at += lanes) {
    const Doubles one = hn::Abs(load_doubles(left + at));
    const Doubles other = hn::Abs(load_doubles(right + at));
    if (!hn::AllFalse(doubles, hn::And(hn::Lt(hn::Mul(one, other), least),
                                       hn::Gt(hn::Min(one, other), hn::Zero(doubles)))))
      return true;
  }
  return false;
}

/// The product of two doubles is two: the rounded one, and its error.
HWY_INLINE void add_products(const Operand<double>& left, const Operand<double>& right, int count,
                             ExactSum& sum) {
  if constexpr (HWY_NATIVE_FMA) {
    alignas(64) double products[block];
    alignas(64) double errors[block];
    ExponentRange range;
    for (int at = 0; at < count; at += lanes) {
      const Doubles one = load_doubles(left.values + at);
      const Doubles other = load_doubles(right.values + at);
      const Doubles product = hn::Mul(one, other);
      range.include(product);
      hn::Store(product, doubles, products + at);
      hn::Store(hn::MulSub(one, other, product), doubles, errors + at);
    }
    const int top = range.top();
    if (top <= largest_top && (range.bottom() >= least_splittable_product ||
                               !any_is_too_small(left.values, right.values, count))) {
      add_block(products, count, top, products, left.next, sum);
      return add_block(errors, count, top - 53, errors, right.next, sum);
    }
  }
  for (int at = 0; at < count; ++at) sum.add_product(left.values[at], right.values[at]);
}

template <class T>
void add_blocks(const Terms& terms, std::int64_t begin, std::int64_t end, ExactSum& sum) {
  Operand<T> left;
  Operand<T> right;
  for (std::int64_t first = begin; first < end; first += block) {
    const auto count = static_cast<int>(std::min<std::int64_t>(block, end - first));
    const int padded = (count + line - 1) / line * line;
    const bool has_next = end - first - block >= block;
    left.fetch(terms.left, first, count, has_next);
    if (terms.are_products()) {
      right.fetch(terms.right, first, count, has_next);
      add_products(left, right, padded, sum);
    } else {
      add_values(left, padded, sum);
    }
  }
}

}  // namespace

void add_terms(const Terms& terms, std::int64_t begin, std::int64_t end, ExactSum& sum) {
  if (terms.are_doubles) return add_blocks<double>(terms, begin, end, sum);
  add_blocks<float>(terms, begin, end, sum);
}

}  // namespace weft::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::simd {

HWY_EXPORT(add_terms);

void add_terms(const Terms& terms, std::int64_t begin, std::int64_t end, ExactSum& sum) {
  HWY_DYNAMIC_DISPATCH(add_terms)(terms, begin, end, sum);
}

}  // namespace weft::detail::simd
#endif
