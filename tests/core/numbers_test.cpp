#include <array>
#include <bit>
#include <limits>
#include <thread>

#include "support/checks.hpp"
#include "support/ties.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/element_type.hpp"
#include "weft/core/lanes.hpp"
#include "weft/core/progress.hpp"

namespace weft::test {
namespace {

TEST(Random, IsSplitMix64) {
  // A seed is first passed through the generator, and this one comes out as the state 0.
  const Random random(-std::uint64_t{0x9e3779b97f4a7c15});
  EXPECT_EQ(random.bits(0), 0xe220a8397b1dcdaf);
  EXPECT_EQ(random.bits(1), 0x6e789e6aa1b965f4);
  EXPECT_NE(random.stream(0).bits(0), random.stream(1).bits(0));
}

TEST(Random, UniformFillsItsRangeEvenly) {
  std::array<int, 10> tenths{};
  for (std::uint64_t at = 0; at < 100'000; ++at) {
    ++tenths.at(static_cast<std::size_t>(10.0 * Random(7).uniform(at)));
  }
  for (const int count : tenths) EXPECT_NEAR(count, 10'000, 400);
}

TEST(MultiplyAdd, GivesTheSameBitsWithoutTheInstruction) {
  const auto agree = [](float left, float right, float addend) {
    const float plain = multiply_add<false>(left, right, addend);
    const float fused = std::fma(left, right, addend);
    return std::isnan(fused) ? std::isnan(plain)
                             : std::bit_cast<int>(plain) == std::bit_cast<int>(fused);
  };
  using Limits = std::numeric_limits<float>;
  const std::array edges{0.0F,
                         -0.0F,
                         1.0F,
                         -1.0F,
                         Limits::min(),
                         Limits::denorm_min(),
                         Limits::max(),
                         -Limits::max(),
                         Limits::infinity(),
                         -Limits::infinity(),
                         Limits::quiet_NaN(),
                         0.5F};
  for (const float left : edges) {
    for (const float right : edges) {
      for (const float addend : edges)
        ASSERT_TRUE(agree(left, right, addend)) << left << ' ' << right << ' ' << addend;
    }
  }
  Dice dice(1);
  int rounded_twice = 0;
  for (int round = 0; round < 200'000; ++round) {
    const auto any = [&] { return std::bit_cast<float>(dice.below(UINT32_MAX)); };
    ASSERT_TRUE(agree(any(), any(), any())) << round;
    const auto [left, right, addend] = near_a_tie(dice);
    ASSERT_TRUE(agree(left, right, addend)) << round;
    const auto naive = static_cast<float>(static_cast<double>(left) * right + addend);
    rounded_twice += naive != std::fma(left, right, addend) ? 1 : 0;
  }
  EXPECT_GT(rounded_twice, 1000) << "the cases are not hard";
}

TEST(Arithmetic, SlicesCoverAnyCountEvenly) {
  for (const std::int64_t count : {std::int64_t{0}, std::int64_t{2}, std::int64_t{64},
                                   std::numeric_limits<std::int64_t>::max()}) {
    for (std::int64_t parts = 1; parts < 8; ++parts) {
      EXPECT_EQ(detail::slice_start(count, 0, parts), 0);
      EXPECT_EQ(detail::slice_start(count, parts, parts), count);
      for (std::int64_t part = 0; part < parts; ++part) {
        const std::int64_t size =
            detail::slice_start(count, part + 1, parts) - detail::slice_start(count, part, parts);
        EXPECT_TRUE(size == count / parts || size == detail::divide_up(count, parts));
      }
    }
  }
  EXPECT_EQ(detail::bits_to_count(1), 0);
  EXPECT_EQ(detail::bits_to_count(4), 2);
  EXPECT_EQ(detail::bits_to_count(5), 3);
}

TEST(Lanes, AddNeighboursFirst) {
  // From left to right this would be 1; by halves, 2.
  const std::array<float, lane_count> lanes{1e8F, 1, -1e8F, 1};
  EXPECT_EQ(sum_lanes(lanes.data()), 0);
  const std::vector<float> ones(35, 1);
  EXPECT_EQ(lane_product(ones.data(), ones.data(), 35, 2), 3);
  EXPECT_EQ(lane_product(ones.data(), ones.data(), 35, 3), 2);
}

// 2^24 + 1 is no float, so a pair of ones counts only if it is added up before it meets 2^24.
TEST(Lanes, ThenAddNeighbouringSums) {
  for (std::size_t span = 2; span < lane_count; span *= 2) {
    std::array<float, lane_count> lanes{};
    lanes[0] = 0x1p24F;
    lanes[span] = lanes[span + span / 2] = 1;
    EXPECT_EQ(sum_lanes(lanes.data()), 0x1p24F + 2) << span;
  }
}

TEST(ElementType, HasSafetensorsNames) {
  EXPECT_EQ(name_of(element_type_of<std::uint16_t>()), "U16");
  EXPECT_EQ(name_of(element_type_of<const std::int64_t>()), "I64");
  EXPECT_EQ(size_of(element_type_of<double>()), 8);
  EXPECT_EQ(element_type_named("F32"), ElementType::f32);
  EXPECT_EQ(element_type_named("F31"), std::nullopt);
}

TEST(Progress, WritesPlainLinesToALog) {
  ::testing::internal::CaptureStderr();
  Progress progress("work", 1'000'000, 500'000);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  progress.show(500'001, "details");  // one unit in 20 ms leaves hours
  progress.show(1'000'000, "done");
  const std::string log = ::testing::internal::GetCapturedStderr();
  EXPECT_TRUE(mentions(log, {"work  50%  details  ", "h", "m left\nwork 100%  done\n"}));
  EXPECT_EQ(log.find('\r'), std::string::npos);
}

}  // namespace
}  // namespace weft::test
