#include "weft/core/float16.hpp"

#include <cmath>
#include <limits>

#include "support/checks.hpp"

namespace weft::test {
namespace {

template <class Narrow>
float widened(unsigned bits) {
  Narrow narrow{};
  narrow.bits = static_cast<std::uint16_t>(bits);
  return static_cast<float>(narrow);
}

/// Every value against the definition, and the rounding on both sides of every midpoint.
template <class Narrow>
void check_every_value(int fraction_bits) {
  const unsigned one = 1U << static_cast<unsigned>(fraction_bits);
  const unsigned infinity = 0x8000 - one;
  const int bias = static_cast<int>(infinity / one) / 2;
  const auto exact = [&](unsigned bits) {
    const int exponent = std::max(static_cast<int>(bits / one), 1) - bias - fraction_bits;
    return std::ldexp(static_cast<double>(bits < one ? bits : one + bits % one), exponent);
  };
  for (unsigned bits = 0; bits < infinity; ++bits) {
    const float value = widened<Narrow>(bits);
    ASSERT_EQ(value, exact(bits)) << bits;
    ASSERT_EQ(widened<Narrow>(bits | 0x8000U), -value);
    ASSERT_EQ(Narrow(-value).bits, bits | 0x8000U);
    const auto middle = static_cast<float>((exact(bits) + exact(bits + 1)) / 2);
    ASSERT_EQ(Narrow(std::nextafter(middle, 0.0F)).bits, bits);
    ASSERT_EQ(Narrow(middle).bits, bits + bits % 2);
    ASSERT_EQ(Narrow(std::nextafter(middle, INFINITY)).bits, bits + 1);
  }
  EXPECT_EQ(widened<Narrow>(infinity), INFINITY);
  EXPECT_EQ(Narrow(std::numeric_limits<float>::max()).bits, infinity);
  EXPECT_EQ(Narrow(-INFINITY).bits, infinity | 0x8000U);
  EXPECT_TRUE(std::isnan(widened<Narrow>(infinity + 1)));
  EXPECT_TRUE(std::isnan(static_cast<float>(Narrow(detail::same_bits<float>(0x7F80'0001U)))));
}

TEST(Float16, ConvertsAsIeee754Says) {
  check_every_value<Float16>(10);
}

TEST(BFloat16, ConvertsAsIeee754Would) {
  check_every_value<BFloat16>(7);
}

}  // namespace
}  // namespace weft::test
