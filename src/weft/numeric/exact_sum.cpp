#include "weft/numeric/exact_sum.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

namespace weft {
namespace {

__extension__ using Unsigned128 = unsigned __int128;

/// The size of a sum's finite part, bit by bit. Bit 0 is the unit.
class SumMagnitude {
 public:
  explicit SumMagnitude(const ExactSum& sum) : sum_(sum), words_(detail::words_of(sum_)) {
    is_negative = words_[detail::exact_digits - 1] < 0;
    if (!is_negative) return;
    for (std::int64_t& digit : words_.first(detail::exact_digits)) digit = -digit;
    detail::carry_digits(words_.data());
  }

  /// What the sum is in place of its finite part, if anything.
  [[nodiscard]] std::optional<double> special_value() const {
    const bool has_plus = words_[detail::infinity_word] != 0;
    const bool has_minus = words_[detail::minus_infinity_word] != 0;
    if (words_[detail::nan_word] != 0 || (has_plus && has_minus))
      return std::numeric_limits<double>::quiet_NaN();
    if (!has_plus && !has_minus) return std::nullopt;
    return (has_plus ? 1 : -1) * std::numeric_limits<double>::infinity();
  }

  /// One above the highest bit that is set.
  [[nodiscard]] int length() const {
    int top = detail::exact_digits - 1;
    while (top > 0 && digit(top) == 0) --top;
    return 32 * top + static_cast<int>(std::bit_width(digit(top)));
  }

  /// The bits from `first` up, of which there are at most 128. `first` may be negative.
  [[nodiscard]] Unsigned128 bits_from(int first) const {
    Unsigned128 bits = 0;
    for (int bit = length() - 1; bit >= first; --bit)
      bits = bits << 1U | (bit < 0 ? 0 : digit(bit / 32) >> (bit % 32) & 1U);
    return bits;
  }

  [[nodiscard]] bool has_bits_below(int first) const {
    if (first <= 0) return false;
    return digit(first / 32) % (std::uint64_t{1} << (first % 32)) != 0 ||
           std::ranges::any_of(words_.first(static_cast<std::size_t>(first / 32)),
                               [](std::int64_t word) { return word != 0; });
  }

  bool is_negative;

 private:
  [[nodiscard]] std::uint64_t digit(int index) const {
    return static_cast<std::uint64_t>(words_[static_cast<std::size_t>(index)]);
  }

  ExactSum sum_;
  std::span<std::int64_t, detail::exact_words> words_;
};

/// `bits * 2^exponent`, or a little more if `is_inexact`. There are 0 bits, or from 60 to 63.
template <class T>
T nearest_float(std::uint64_t bits, int exponent, bool is_inexact) {
  using Limits = std::numeric_limits<T>;
  const int dropped = std::max(static_cast<int>(std::bit_width(bits)) - Limits::digits,
                               Limits::min_exponent - Limits::digits - exponent);
  if (bits == 0 || dropped > 63) return 0;
  bits |= is_inexact ? 1U : 0U;
  const std::uint64_t under_half = (std::uint64_t{1} << (dropped - 1)) - 1;
  const std::uint64_t kept = (bits + under_half + (bits >> dropped & 1U)) >> dropped;
  return std::ldexp(static_cast<T>(kept), exponent + dropped);
}

}  // namespace

std::span<std::int64_t, detail::exact_words> detail::words_of(ExactSum& sum) {
  carry_digits(sum.words_);
  sum.uncarried_ = terms_between_carries - 1;
  return sum.words_;
}

template <class T>
T ExactSum::value() const {
  const SumMagnitude magnitude(*this);
  if (const auto special = magnitude.special_value()) return static_cast<T>(*special);
  const int first = magnitude.length() - 62;
  const T size = nearest_float<T>(static_cast<std::uint64_t>(magnitude.bits_from(first)),
                                  first + detail::exact_unit, magnitude.has_bits_below(first));
  return magnitude.is_negative ? -size : size;
}

template <class T>
T ExactSum::root() const {
  const SumMagnitude magnitude(*this);
  const auto special = magnitude.special_value();
  if (special ? *special < 0 : magnitude.is_negative) return std::numeric_limits<T>::quiet_NaN();
  if (special) return static_cast<T>(*special);
  const int first = (magnitude.length() / 2 - 61) * 2;
  const Unsigned128 square = magnitude.bits_from(first);
  std::uint64_t root = 0;
  for (std::uint64_t bit = std::uint64_t{1} << 62U; bit != 0; bit >>= 1U) {
    if (Unsigned128{root | bit} * (root | bit) <= square) root |= bit;
  }
  return nearest_float<T>(root, (first + detail::exact_unit) / 2,
                          Unsigned128{root} * root != square || magnitude.has_bits_below(first));
}

template float ExactSum::value<float>() const;
template double ExactSum::value<double>() const;
template float ExactSum::root<float>() const;
template double ExactSum::root<double>() const;

}  // namespace weft
