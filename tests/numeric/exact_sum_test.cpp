#include "weft/numeric/exact_sum.hpp"

#include <cmath>
#include <limits>

#include "support/checks.hpp"

namespace weft::test {
namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();
constexpr double largest_double = std::numeric_limits<double>::max();
constexpr double least_double = std::numeric_limits<double>::denorm_min();

ExactSum exact_sum_of(std::initializer_list<double> terms) {
  ExactSum sum;
  for (const double term : terms) sum += term;
  return sum;
}

TEST(ExactSum, RoundsOnceToTheNearestWithTiesToEven) {
  EXPECT_EQ(exact_sum_of({1e100, 1, -1e100}).value(), 1);
  EXPECT_EQ(exact_sum_of({1, 0x1p-53}).value(), 1);
  EXPECT_EQ(exact_sum_of({1, 0x1p-53, least_double}).value(), 1 + 0x1p-52);
  EXPECT_EQ(exact_sum_of({1 + 0x1p-52, 0x1p-53}).value(), 1 + 0x1p-51);
  EXPECT_EQ(exact_sum_of({-1 - 0x1p-52, -0x1p-53, least_double}).value(), -1 - 0x1p-52);
  // By way of a double, this would be a tie.
  EXPECT_EQ(exact_sum_of({1, 0x1p-24, 0x1p-80}).value<float>(), 1 + 0x1p-23F);
  EXPECT_EQ(exact_sum_of({0x1p-150, least_double}).value<float>(), 0x1p-149F);
  EXPECT_EQ(exact_sum_of({0x1p-150}).value<float>(), 0);
  EXPECT_FALSE(std::signbit(exact_sum_of({-0.0, -1, 1}).value()));
}

TEST(ExactSum, OverflowsOnlyIfTheExactSumDoes) {
  EXPECT_EQ(exact_sum_of({largest_double, largest_double, -largest_double}).value(),
            largest_double);
  EXPECT_EQ(exact_sum_of({largest_double, 0x1p970, -least_double}).value(), largest_double);
  EXPECT_EQ(exact_sum_of({-largest_double, -0x1p970}).value(), -infinite);
  EXPECT_EQ(exact_sum_of({1e39}).value<float>(), infinite);
  ExactSum products;
  products.add_product(largest_double, largest_double);
  EXPECT_EQ(products.value(), infinite);
  EXPECT_EQ(products.root(), largest_double);
  products.add_product(least_double, least_double);
  products.add_product(largest_double, -largest_double);
  EXPECT_EQ(products.value(), 0);
  EXPECT_EQ(products.root(), least_double);
}

TEST(ExactSum, KeepsInfinitiesAndNaNs) {
  EXPECT_EQ(exact_sum_of({infinite, -largest_double, -largest_double}).value(), infinite);
  EXPECT_EQ(exact_sum_of({1, -infinite}).value(), -infinite);
  EXPECT_EQ(exact_sum_of({-1, infinite}).root(), infinite);
  EXPECT_TRUE(std::isnan(exact_sum_of({infinite, -infinite}).value()));
  EXPECT_TRUE(std::isnan(exact_sum_of({1, std::nan("")}).value()));
  EXPECT_TRUE(std::isnan(exact_sum_of({-least_double}).root()));
  ExactSum sum;
  sum.add_product(-least_double, infinite);
  EXPECT_EQ(sum.value(), -infinite);
  sum.add_product(0, infinite);
  EXPECT_TRUE(std::isnan(sum.value()));
}

// IEEE 754 rounds each of these operations correctly too.
TEST(ExactSum, AgreesWithTheProcessorOnSingleOperations) {
  Dice dice(1);
  const auto draw = [&](int exponent) {
    return std::ldexp(static_cast<double>(dice.below(std::int64_t{1} << 53U)), exponent) *
           (dice.below(2) == 0 ? 1 : -1);
  };
  for (int trial = 0; trial < 5000; ++trial) {
    const int exponent = dice.below(2080) - 1120;
    const double left = draw(exponent / 2);
    const double right = draw(exponent / 2 - 53);
    const double addend = draw(std::min(exponent + dice.below(120) - 60, 970));
    ExactSum sum = exact_sum_of({addend});
    ASSERT_EQ(sum.value<float>(), std::abs(addend) < 0x1.ffffffp127
                                      ? static_cast<float>(addend)
                                      : std::copysign(infinite, addend));
    ASSERT_EQ(exact_sum_of({std::abs(addend)}).root(), std::sqrt(std::abs(addend)));
    sum.add_product(left, right);
    ASSERT_EQ(sum.value(), std::fma(left, right, addend)) << trial;
  }
}

TEST(ExactSum, CarriesBeforeADigitCanOverflow) {
  ExactSum sum;
  sum.add_product(-largest_double, largest_double);
  ExactSum small = exact_sum_of({0x1.fffffffffffffp-900});
  for (int doubling = 0; doubling < 60; ++doubling) {
    sum += ExactSum(sum);
    small += ExactSum(small);
  }
  EXPECT_EQ(sum.value(), -infinite);
  EXPECT_EQ(small.value(), 0x1.fffffffffffffp-840);
}

}  // namespace
}  // namespace weft::test
