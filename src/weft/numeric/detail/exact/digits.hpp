#pragma once

#include <cstdint>

#include "weft/core/float16.hpp"

// An exact sum is one long integer, in units of the smallest product of two doubles. Its *digits*
// are 32 bits apart but 64 wide and signed, so terms and whole sums are added digit by digit, in
// any order, and carried only now and then. Three more *words* count what is not finite.
//
// The functions here cut a term into digits, and call `add(word, value)` for each.
namespace weft::detail {

inline constexpr int exact_unit = -2 * 1074;
inline constexpr int exact_digits = 134;  ///< Room for 2^63 of the largest products.
inline constexpr int nan_word = exact_digits;
inline constexpr int infinity_word = exact_digits + 1;
inline constexpr int minus_infinity_word = exact_digits + 2;
inline constexpr int exact_words = exact_digits + 3;

/// No digit overflows in twice this many terms.
inline constexpr std::int64_t terms_between_carries = std::int64_t{1} << 28U;

/// A double, as `sign * mantissa * 2^exponent`.
struct DoubleParts {
  std::int64_t sign;
  std::uint64_t mantissa;
  int exponent;

  WEFT_HOST_DEVICE explicit DoubleParts(double value) {
    const auto bits = same_bits<std::uint64_t>(value);
    const auto field = static_cast<int>(bits >> 52U & 0x7FFU);
    constexpr std::uint64_t leading_one = std::uint64_t{1} << 52U;
    sign = bits >> 63U != 0 ? -1 : 1;
    mantissa = (bits & (leading_one - 1)) | (field != 0 ? leading_one : 0);
    exponent = (field != 0 ? field : 1) - 1075;
  }

  [[nodiscard]] WEFT_HOST_DEVICE bool is_finite() const { return exponent != 0x7FF - 1075; }
};

template <class Add>
WEFT_HOST_DEVICE void add_digits(std::int64_t sign, std::uint64_t magnitude, int exponent,
                                 const Add& add) {
  const int digit = (exponent - exact_unit) / 32;
  const auto shift = static_cast<unsigned>(exponent - exact_unit) % 32;
  const std::uint64_t low = magnitude << shift;
  add(digit, sign * static_cast<std::int64_t>(low & 0xFFFF'FFFFU));
  add(digit + 1, sign * static_cast<std::int64_t>(low >> 32U));
  add(digit + 2, sign * static_cast<std::int64_t>(magnitude >> 1U >> (63 - shift)));
}

template <class Add>
WEFT_HOST_DEVICE void add_digits_of(double term, const Add& add) {
  const DoubleParts parts(term);
  if (parts.is_finite()) return add_digits(parts.sign, parts.mantissa, parts.exponent, add);
  if (parts.mantissa != std::uint64_t{1} << 52U) return add(nan_word, 1);
  add(parts.sign > 0 ? +infinity_word : +minus_infinity_word, 1);
}

template <class Add>
WEFT_HOST_DEVICE void add_digits_of(double left, double right, const Add& add) {
  const DoubleParts one(left);
  const DoubleParts other(right);
  if (!one.is_finite() || !other.is_finite()) return add_digits_of(left * right, add);
  constexpr std::uint64_t mask = (1U << 27U) - 1;
  const std::uint64_t low[] = {one.mantissa & mask, other.mantissa & mask};
  const std::uint64_t high[] = {one.mantissa >> 27U, other.mantissa >> 27U};
  const std::int64_t sign = one.sign * other.sign;
  const int exponent = one.exponent + other.exponent;
  add_digits(sign, low[0] * low[1], exponent, add);
  add_digits(sign, low[0] * high[1] + high[0] * low[1], exponent + 27, add);
  add_digits(sign, high[0] * high[1], exponent + 54, add);
}

/// Leaves every digit but the last from 0 to 2^32 - 1.
WEFT_HOST_DEVICE inline void carry_digits(std::int64_t* words) {
  for (int digit = 0; digit + 1 < exact_digits; ++digit) {
    words[digit + 1] += words[digit] >> 32;
    words[digit] &= 0xFFFF'FFFF;
  }
}

}  // namespace weft::detail
