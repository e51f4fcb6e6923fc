// Exact sums at nearly the speed of memory. Adding a large constant to a term rounds it to a fixed
// unit, and leaves it in the low bits as an integer; those are summed. What the rounding left over
// is exact, and goes round again with a finer unit.
//
// Terms come in blocks that stay in the first cache. A *window* takes 102 bits of each. The first
// try guesses its place from the block before, and is nearly always all that a block needs.

#include <algorithm>
#include <array>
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

constexpr int double_lanes = static_cast<int>(hn::MaxLanes(doubles));
constexpr int block_terms = 1024;  // so that a level's total cannot overflow
constexpr int line = 8;            // doubles in a cache line
constexpr int level_bits = 51;
/// A block with a term of 2^this or more is added term by term. So is one that is not finite.
constexpr int largest_top = 1000;
/// A guess leaves this many bits of room above the terms of the block before.
constexpr int headroom = 6;
constexpr int prefetch_bytes = 1024;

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

/// Two levels, one under the other.
class Window {
 public:
  HWY_INLINE explicit Window(int top)
      : upper_(top), lower_(upper_.unit), rest_(hn::Zero(doubles)) {}

  HWY_INLINE Doubles take(Doubles values) {
    const Doubles rest = lower_.take(upper_.take(values));
    rest_ = hn::Or(rest_, rest);
    return rest;
  }

  [[nodiscard]] HWY_INLINE bool took_all() const {
    return hn::AllTrue(words, hn::Eq(hn::BitCast(words, hn::Abs(rest_)), hn::Zero(words)));
  }

  HWY_INLINE void finish(int count, ExactSum& sum) const {
    upper_.finish(count, sum);
    lower_.finish(count, sum);
  }

 private:
  Level upper_;
  Level lower_;
  Doubles rest_;
};

/// For any terms, which it uses up.
void add_by_windows(double* terms, int count, ExactSum& sum) {
  for (bool is_done = false; !is_done;) {
    ExponentRange range;
    for (int at = 0; at < count; at += double_lanes) range.include(load_doubles(terms + at));
    if (range.top() > largest_top) {
      for (int at = 0; at < count; ++at) sum += terms[at];
      return;
    }
    Window window(range.top());
    for (int at = 0; at < count; at += double_lanes)
      hn::Store(window.take(load_doubles(terms + at)), doubles, terms + at);
    window.finish(count, sum);
    is_done = window.took_all();
  }
}

/// One array's part of a block, dense and padded with zeros to whole lines.
template <class T>
struct Operand {
  const T* values;

  alignas(64) T copy[block_terms];

  void fetch(const TermArray& array, std::int64_t first, int count) {
    const Strides& strides = array.strides;
    values = copy;
    if (strides.is_dense(sizeof(T)) && count % line == 0) {
      values = reinterpret_cast<const T*>(array.values) + first;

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

  HWY_INLINE void prefetch(int at) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the array
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(values + at) +
                                                     prefetch_bytes));
  }
};

HWY_INLINE bool any_is_too_small(const double* left, const double* right, int count) {
  const Doubles least = hn::Set(doubles, std::ldexp(1.0, least_splittable_product));
  for (int at = 0; at < count; at += double_lanes) {
    const Doubles one = hn::Abs(load_doubles(left + at));
    const Doubles other = hn::Abs(load_doubles(right + at));
    if (!hn::AllFalse(doubles, hn::And(hn::Lt(hn::Mul(one, other), least),
                                       hn::Gt(hn::Min(one, other), hn::Zero(doubles)))))
      return true;
  }
  return false;
}

/// The product of two floats is a double. That of two doubles is two: the rounded one, and its
/// error.
template <class T, bool Multiplies>
class Block {
 public:
  void fetch(const Terms& terms, std::int64_t first, int count) {
    left_.fetch(terms.left, first, count);
    if constexpr (Multiplies) right_.fetch(terms.right, first, count);
    count_ = (count + line - 1) / line * line;
  }

  /// Returns the block's own `top`.
  HWY_INLINE int add(int guess, ExactSum& sum) const {
    ExponentRange range;
    Window of_terms(guess);
    Window of_errors(guess - level_bits);  // NOLINT(misc-const-correctness): for some types
    for (int start = 0; start < count_; start += line) {
      left_.prefetch(start);
      if constexpr (Multiplies) right_.prefetch(start);
      for (int at = start; at < start + line; at += double_lanes) {
        range.include(term_at(at));
        of_terms.take(term_at(at));
        if constexpr (has_errors) of_errors.take(error_at(at));
      }
    }
    if (!are_errors_exact(range)) {
      for (int at = 0; at < count_; ++at) sum.add_product(left_.values[at], right_.values[at]);
    } else if (range.top() <= guess && of_terms.took_all() && of_errors.took_all()) {
      of_terms.finish(count_, sum);
      if constexpr (has_errors) of_errors.finish(count_, sum);
    } else {
      add_without_a_guess(sum);
    }
    return range.top();
  }

 private:
  static constexpr bool has_errors = Multiplies && std::is_same_v<T, double>;

  [[nodiscard]] HWY_INLINE Doubles term_at(int at) const {
    const Doubles left = load_doubles(left_.values + at);
    if constexpr (Multiplies) return hn::Mul(left, load_doubles(right_.values + at));
    return left;
  }

  [[nodiscard]] HWY_INLINE Doubles error_at(int at) const {
    return hn::MulSub(load_doubles(left_.values + at), load_doubles(right_.values + at),
                      term_at(at));
  }

  [[nodiscard]] HWY_INLINE bool are_errors_exact(
      [[maybe_unused]] const ExponentRange& range) const {
    if constexpr (has_errors) {
      return HWY_NATIVE_FMA && range.top() <= largest_top &&
             (range.bottom() >= least_splittable_product ||
              !any_is_too_small(left_.values, right_.values, count_));
    }
    return true;
  }

  void add_without_a_guess(ExactSum& sum) const {
    alignas(64) double terms[block_terms];
    for (int at = 0; at < count_; at += double_lanes) hn::Store(term_at(at), doubles, terms + at);
    add_by_windows(terms, count_, sum);
    if constexpr (has_errors) {
      for (int at = 0; at < count_; at += double_lanes)
        hn::Store(error_at(at), doubles, terms + at);
      add_by_windows(terms, count_, sum);
    }
  }

  Operand<T> left_;
  Operand<T> right_;
  int count_;
};

template <class T, bool Multiplies>
void add_blocks(const Terms& terms, std::int64_t begin, std::int64_t end, ExactSum& sum) {
  Block<T, Multiplies> current;
  int top = 0;
  for (std::int64_t first = begin; first < end; first += block_terms) {
    current.fetch(terms, first, static_cast<int>(std::min<std::int64_t>(block_terms, end - first)));
    top = current.add(std::min(top + headroom, largest_top), sum);
  }
}

}  // namespace

void add_terms(const Terms& terms, std::int64_t begin, std::int64_t end, ExactSum& sum) {
  constexpr std::array by_kind{add_blocks<float, false>, add_blocks<float, true>,
                               add_blocks<double, false>, add_blocks<double, true>};
  by_kind.at((terms.are_doubles ? 2U : 0U) + (terms.are_products() ? 1U : 0U))(terms, begin, end,
                                                                               sum);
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
