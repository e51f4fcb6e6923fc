#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/ranks.hpp"
#include "support/views.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/kernels/row_loops.hpp"
#include "weft/numeric/detail/sparse/sum_kernels.hpp"

namespace weft::test {
namespace {

using Floats = std::vector<float>;
using Int32s = std::vector<std::int32_t>;

/// Rows of random terms, of about 2^`scale` at most, and the fixed point that their sum needs.
struct Terms {
  Terms(Dice& dice, int scale)
      : count(1 + dice.below(70)),
        dim(1 + dice.below(40)),
        values(static_cast<std::size_t>(count * dim)) {
    for (float& value : values) value = std::ldexp(dice.signed_unit(), scale);
    on_space = to_space(values);
    exponent = detail::exponent_above(
        detail::largest_magnitude(Space(), on_space.data(), std::ssize(values)));
    shifts = to_space(std::vector(static_cast<std::size_t>(count),
                                  static_cast<std::uint8_t>(detail::bits_to_count(count))));
  }

  [[nodiscard]] detail::FixedPoint fixed_point() const { return {exponent, shifts.data()}; }
  [[nodiscard]] double unit() const {
    return std::ldexp(1.0, exponent + detail::bits_to_count(count) - 30);
  }

  [[nodiscard]] double plain_sum(int column) const {
    double sum = 0;
    for (int row = 0; row < count; ++row) sum += values[row * dim + column];
    return sum;
  }

  int count;
  int dim;
  Floats values;
  Vector<float> on_space;
  int exponent = 0;
  Vector<std::uint8_t> shifts;
};

/// Sums the terms in a random order and random groups, and then the groups.
Int32s total_in_some_grouping(const Terms& terms, Dice& dice) {
  Int32s order(static_cast<std::size_t>(terms.count));
  std::iota(order.begin(), order.end(), 0);
  for (int at = 1; at < terms.count; ++at) std::swap(order[at], order[dice.below(at + 1)]);
  Int32s starts{0};
  while (starts.back() < terms.count)
    starts.push_back(starts.back() + 1 + dice.below(terms.count - starts.back()));
  const auto groups = static_cast<std::int32_t>(starts.size() - 1);

  const auto group_starts = to_space(starts);
  const auto shuffled = to_space(order);
  const Vector<std::int32_t> partial("partial", std::int64_t{groups} * terms.dim);
  const detail::GradientRuns first{terms.dim,
                                   terms.on_space.data(),
                                   nullptr,
                                   {group_starts.data(), shuffled.data(), terms.count},
                                   terms.fixed_point()};
  detail::sum_runs(Space(), first, 0, groups, partial.data());

  std::iota(order.begin(), order.end(), 0);
  const auto one_run = to_space(Int32s{0, groups});
  const auto in_order = to_space(order);
  const Vector<std::int32_t> total("total", terms.dim);
  const detail::PartialSumRuns second{
      terms.dim, false, {one_run.data(), in_order.data(), groups}, partial.data()};
  detail::sum_runs(Space(), second, 0, 1, total.data());
  return to_host(total);
}

TEST(FixedPointSums, IgnoreOrderAndGroupingAndAreWithinHalfAUnitForEachTerm) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    const Terms terms(dice, dice.below(150) - 120);
    const Int32s total = total_in_some_grouping(terms, dice);
    for_each_simd([&] { EXPECT_EQ(total_in_some_grouping(terms, dice), total) << seed; });
    for (int column = 0; column < terms.dim; ++column) {
      EXPECT_NEAR(total[column] * terms.unit(), terms.plain_sum(column),
                  terms.count * terms.unit() / 2)
          << seed;
    }
  }
}

TEST(FixedPointSums, OfLongRunsAreTheSameWhenThreadsShareThem) {
  constexpr int dim = 8;
  Dice dice(1);
  Int32s starts{0};
  Int32s run_of;
  for (const int length : {65, 1, 64, 200, 65, 65, 3, 128, 1000}) {
    run_of.insert(run_of.end(), length, static_cast<std::int32_t>(starts.size() - 1));
    starts.push_back(starts.back() + length);
  }
  Int32s order(run_of.size());
  std::iota(order.begin(), order.end(), 0);
  Floats values(run_of.size() * dim);
  for (float& value : values) value = dice.signed_unit();
  const auto arrays =
      std::tuple(to_space(values), to_space(starts), to_space(order), to_space(run_of),
                 to_space(std::vector<std::uint8_t>(starts.size(), 10)));
  for (const bool is_wide : {false, true}) {
    const std::int64_t row_bytes = std::int64_t{dim} * (is_wide ? 8 : 4);
    detail::GradientRuns runs{
        dim,
        std::get<0>(arrays).data(),
        nullptr,
        {std::get<1>(arrays).data(), std::get<2>(arrays).data(), std::ssize(order)},
        {0, std::get<4>(arrays).data(), is_wide}};
    const auto target = allocate<std::byte>("sums", 9 * row_bytes);
    detail::sum_runs(Space(), runs, 0, 9, target.data());
    const auto serial = to_host(target);
    const auto room = allocate<std::byte>(
        "room", detail::divide_up(std::ssize(order), detail::longest_serial_run) * row_bytes);
    detail::sum_long_runs(Space(), runs, std::get<3>(arrays).data(), room);
    ASSERT_NE(runs.long_sums, nullptr);
    for_each_simd([&] {
      detail::sum_runs(Space(), runs, 0, 9, target.data());
      EXPECT_TRUE(to_host(target) == serial);
    });
  }
}

TEST(RowLoops, GiveAGpusBlockSeveralRows) {
  for (const auto& [pieces, rows] : {std::pair(1, 256), {3, 64}, {16, 16}, {32, 8}, {1024, 8}}) {
    EXPECT_EQ(detail::gpu_block_for(pieces).rows, rows);
    EXPECT_EQ(detail::gpu_block_for(pieces).lanes, 256 / rows);
  }
}

TEST(FixedPointSums, TheExponentIsOfTheNextPowerOfTwo) {
  const auto exponent_of = [](float value) {
    return detail::exponent_above(detail::magnitude_bits(value));
  };
  EXPECT_EQ(exponent_of(1), 1);
  EXPECT_EQ(exponent_of(-1.99F), 1);
  EXPECT_EQ(exponent_of(0.25F), -1);
  EXPECT_EQ(exponent_of(0), detail::min_exponent);
}

TEST(OptimizerRule, AdamsFirstStepIsTheRateWhateverTheGradient) {
  using detail::OptimizerRule;
  for (const float gradient : {1e-3F, -50.0F}) {
    float weight = 1;
    float square = 0;
    float mean = 0;
    const OptimizerRule rule{.kind = OptimizerRule::Kind::adam,
                             .rate = 0.25F,
                             .epsilon = 1e-12F,
                             .beta1 = 0.9,
                             .beta2 = 0.999,
                             .weights = &weight,
                             .squares = &square,
                             .means = &mean};
    rule.apply<OptimizerRule::Kind::adam>(rule.begin_row(0, 0), 0, gradient);
    EXPECT_NEAR(weight, gradient > 0 ? 0.75 : 1.25, 1e-6);
  }
}

}  // namespace
}  // namespace weft::test
