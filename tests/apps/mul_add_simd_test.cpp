#include <bit>

#include "support/ranks.hpp"
#include "support/ties.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "apps/mul_add_simd_test.cpp"
#include <hwy/foreach_target.h>

#include "train/gradients/lane_products.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::app::simd::HWY_NAMESPACE {

/// Computes it in one lane of a vector, with harmless numbers in the others.
float mul_add_in_lane(int lane, float left, float right, float addend) {
  const auto is_lane =
      hn::Eq(hn::Iota(floats, 0), hn::Set(floats, static_cast<float>(lane % width)));
  const auto placed = [&](float value) HWY_ATTR {
    return hn::IfThenElse(is_lane, hn::Set(floats, value), hn::Set(floats, 1));
  };
  float results[width];
  hn::StoreU(mul_add(placed(left), placed(right), placed(addend)), floats, results);
  return results[lane % width];
}

}  // namespace weft::app::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::app::simd {
namespace {

HWY_EXPORT(mul_add_in_lane);

TEST(MulAdd, RoundsOnceOnEveryInstructionSet) {
  test::for_each_simd([] {
    test::Dice dice(1);
    for (int round = 0; round < 5000; ++round) {
      const auto [left, right, addend] = test::near_a_tie(dice);
      const float result = HWY_DYNAMIC_DISPATCH(mul_add_in_lane)(round, left, right, addend);
      ASSERT_EQ(std::bit_cast<int>(result), std::bit_cast<int>(std::fma(left, right, addend)))
          << left << " * " << right << " + " << addend;
    }
  });
}

}  // namespace
}  // namespace weft::app::simd
#endif
