#include "weft/dense/gradient_sum.hpp"

#include <cmath>
#include <numeric>

#include "dense/plain_tree.hpp"
#include "support/ways.hpp"
#include "weft/comm/collectives.hpp"
#include "weft/dense/detail/tree_sum.hpp"
#include "weft/numeric/detail/dense/operations.hpp"

namespace weft::test {
namespace {

/// Gradients that are a function of the seed, of sizes far enough apart for their order to show.
struct RandomGradients {
  explicit RandomGradients(std::uint64_t seed) : random(seed) {}

  [[nodiscard]] Random of(std::int64_t microbatch, std::size_t tensor) const {
    return random.stream(static_cast<std::uint64_t>(microbatch)).stream(tensor);
  }
  [[nodiscard]] bool is_unused(std::int64_t microbatch, std::size_t tensor) const {
    return of(microbatch, tensor).bits(~0ULL) % 7 == 0;
  }
  [[nodiscard]] ElementType type(std::int64_t microbatch, std::size_t tensor) const {
    return float_types.at(of(microbatch, tensor).bits(~1ULL) % 3);
  }
  [[nodiscard]] float value(std::int64_t microbatch, std::size_t tensor, std::uint64_t at) const {
    if (is_unused(microbatch, tensor)) return 0;
    const Random own = of(microbatch, tensor);
    return rounded_to(type(microbatch, tensor),
                      std::ldexp(own.uniform(at) - 0.5F, static_cast<int>(own.bits(at) % 24) - 18));
  }

  void add(GradientSum& sum, std::int64_t microbatch, std::size_t tensor, std::int64_t size) const {
    if (is_unused(microbatch, tensor)) return sum.add_unused(microbatch, tensor);
    std::vector<float> values(static_cast<std::size_t>(size));
    for (std::size_t at = 0; at < values.size(); ++at) values[at] = value(microbatch, tensor, at);
    sum.add(microbatch, tensor, floats_in_space(type(microbatch, tensor), values));
  }

  [[nodiscard]] std::vector<float> total(std::int64_t microbatches, std::size_t tensor,
                                         FlatRange range) const {
    std::vector<float> sums;
    for (auto at = static_cast<std::uint64_t>(range.begin); std::cmp_less(at, range.end); ++at) {
      sums.push_back(plain_tree_sum(
          0, microbatches, [&](std::int64_t microbatch) { return value(microbatch, tensor, at); }));
    }
    return sums;
  }

  Random random;
};

void expect_the_plain_tree(GradientSum& sum, const std::vector<std::int64_t>& sizes,
                           std::int64_t microbatches, std::uint64_t seed) {
  const RandomGradients gradients(seed);
  Dice own(seed + 1000 * static_cast<std::uint64_t>(world().rank()));
  std::vector<std::size_t> order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (const std::int64_t microbatch : sum.microbatches()) {
    std::swap(order[own.below(order.size())], order[own.below(order.size())]);
    for (const std::size_t tensor : order) gradients.add(sum, microbatch, tensor, sizes[tensor]);
  }
  if (seed % 2 == 0) {
    for (std::size_t tensor = 0; const Vector<const float>& total : sum.all_reduce()) {
      EXPECT_TRUE(have_equal_bytes(to_host(total),
                                   gradients.total(microbatches, tensor, {0, sizes[tensor]})));
      ++tensor;
    }
    return;
  }
  std::int64_t owned = 0;
  for (const auto& [tensor, range, values] : sum.reduce_scatter()) {
    EXPECT_TRUE(have_equal_bytes(to_host(values), gradients.total(microbatches, tensor, range)));
    owned += range.end - range.begin;
  }
  EXPECT_EQ(world().all_reduce(owned, Reduction::sum),
            std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0}));
}

TEST(GradientSums, HaveTheBytesOfThePlainTreeWhateverTheRanksBucketsAndKernels) {
  std::uint64_t seed = 0;
  const auto take_steps = [&] {
    Dice dice(++seed);
    SCOPED_TRACE(seed);
    std::vector<std::int64_t> sizes(1 + dice.below(std::size_t{5}));
    for (std::int64_t& size : sizes) size = dice.below(5) == 0 ? 0 : dice.below(300);
    GradientSum sum(
        world(), sizes,
        {.bucket_bytes = std::int64_t{700} * dice.below(4), .send_early = dice.below(4) > 0});
    for (const int most : {3, 40, 12}) {
      const int microbatches = 1 + dice.below(most);
      sum.set_microbatches(microbatches);
      expect_the_plain_tree(sum, sizes, microbatches, ++seed);
    }
  };
  for (int repeat = 0; repeat < 3; ++repeat) {
    for_each_simd(take_steps);
    for_each_way(take_steps);
  }
}

TEST(GradientSums, FinishLongPartsAndDeepStacks) {
  for_each_simd([] {
    GradientSum wide(world(), {9000}, {.microbatches = 7});
    expect_the_plain_tree(wide, {9000}, 7, 2);
    GradientSum deep(world(), {3}, {.microbatches = 600});
    expect_the_plain_tree(deep, {3}, 600, 4);
  });
}

TEST(GradientSums, GiveOneNaNWhicheverCameFirst) {
  GradientSum sum(world(), {40}, {.microbatches = 3});
  for_each_simd([&] {
    for (const std::int64_t microbatch : sum.microbatches()) {
      const auto nan = detail::same_bits<float>(0xFFC0'0001U + static_cast<unsigned>(microbatch));
      sum.add(microbatch, 0, to_space(std::vector(40, nan)));
    }
    EXPECT_TRUE(have_equal_bytes(to_host(sum.all_reduce()[0]),
                                 std::vector(40, detail::same_bits<float>(0x7FC0'0000U))));
  });
}

TEST(GradientSums, SendEachBucketOnceTheLastMicrobatchHasFilledIt) {
  const std::int64_t ranks = world().size();
  const std::int64_t size = 32 * ranks;  // two buckets
  for (const bool send_early : {true, false}) {
    detail::TreeSum tree(world(), {{"first", size}, {"last", size}},
                         {.microbatches = 2 * ranks, .bucket_bytes = 1, .send_early = send_early},
                         Space());
    std::vector<std::int64_t> sent;
    for (const std::int64_t microbatch : tree.own_microbatches()) {
      for (const std::size_t tensor : {1U, 0U}) {
        tree.add(microbatch, tensor, nullptr);
        sent.push_back(tree.sent_buckets());
      }
    }
    EXPECT_EQ(sent, (std::vector<std::int64_t>{0, 0, send_early ? 2 : 0, send_early ? 4 : 0}));
    EXPECT_FALSE(tree.finish([](std::int64_t) {}));
  }
}

TEST(GradientSums, LetOtherCollectivesComeBeforeTheEndOfAStepEvenWithIdleRanks) {
  for (const int microbatches : {1, 5}) {
    GradientSum sum(world(), {200}, {.microbatches = microbatches, .bucket_bytes = 1});
    const Vector<float> ones = to_space(std::vector(200, 1.0F));
    for (const std::int64_t microbatch : sum.microbatches()) sum.add(microbatch, 0, ones);
    all_reduce(Space(), world(), ones, ones, Reduction::sum);
    EXPECT_EQ(to_host(sum.all_reduce()[0]), std::vector(200, static_cast<float>(microbatches)));
  }
}

TEST(GradientSums, ReportOneRanksMistakeOnAllAndThenGoOn) {
  const std::int64_t microbatches = std::int64_t{2} * world().size();
  GradientSum sum(world(), {4, 70}, {.microbatches = microbatches, .bucket_bytes = 1});
  const std::int64_t first = sum.microbatches().front();
  const Vector<float> four = to_space(std::vector(4, 1.0F));
  // With `has_loss`, another collective comes before the end of the step.
  const auto expect = [&](Phrases phrases, const std::function<void()>& on_last_rank,
                          bool has_loss = true) {
    for (const std::int64_t microbatch : sum.microbatches()) sum.add_unused(microbatch, 1);
    sum.add(first, 0, four);
    world().rank() == last_rank() ? on_last_rank() : sum.add(first + 1, 0, four);
    if (has_loss) all_reduce(Space(), world(), four, four, Reduction::max);
    EXPECT_TRUE(fails_with(Kind::input, phrases, [&] { (void)sum.all_reduce(); }));
    expect_the_plain_tree(sum, {4, 70}, microbatches, 1);
  };
  const std::string last = "microbatch " + std::to_string(microbatches - 1);
  const std::string missing = last + " is missing for tensor 0";
  expect(
      {missing}, [] {}, false);
  in_checking_mode([&] { expect({missing}, [] {}); });
  expect({last + " was given twice for tensor 0"}, [&] {
    sum.add(first + 1, 0, four);
    sum.add(first + 1, 0, four);
  });
  expect({"got microbatch -1", "microbatches()"}, [&] { sum.add(-1, 0, four); });
  expect(
      {"no tensor 2"}, [&] { sum.add(first + 1, 2, four); }, false);
  expect({"shape [1]", "4 elements"}, [&] { sum.add(first + 1, 0, to_space(std::vector{1.0F})); });
  expect({"is F64"}, [&] { sum.add(first + 1, 0, to_space(std::vector(4, 1.0))); });
  expect({"without gaps"}, [&] {
    sum.add(first + 1, 0, Kokkos::subview(to_space(std::vector(8, 1.0F), 2), Kokkos::ALL, 0));
  });
  sum.add(first + 1, 0, four);
  EXPECT_TRUE(fails_with(Kind::input, {"a step is under way"}, [&] { sum.set_microbatches(9); }));
  EXPECT_TRUE(fails_with(Kind::input, {"microbatch 0 is missing for tensor 0, before 1"},
                         [&] { (void)sum.reduce_scatter(); }));
}

TEST(GradientSums, RefuseBadOptions) {
  const auto refuses = [](Phrases phrases, std::int64_t size, const GradientSumOptions& options) {
    return fails_with(Kind::input, phrases, [&] {
      const GradientSum sum(world(), {1, size}, options);
    });
  };
  EXPECT_TRUE(refuses({"microbatches is 0", "1 to 1048576"}, 1, {.microbatches = 0}));
  EXPECT_TRUE(refuses({"microbatches is 1048577"}, 1, {.microbatches = 1048577}));
  EXPECT_TRUE(refuses({"bucket_bytes is -1"}, 1, {.bucket_bytes = -1}));
  EXPECT_TRUE(refuses({"tensor 1 has -1 elements"}, -1, {}));
  if (world().size() == 1) GTEST_SKIP() << "the rest needs two ranks";
  EXPECT_TRUE(refuses({"tensor 1 of 1 elements", "tensor 1 of 0 elements"}, world().rank(), {}));
  EXPECT_TRUE(refuses({"microbatches", "(2)", "(1)"}, 1, {.microbatches = 1 + world().rank()}));
}

TEST(GradientSums, HoldAndSendWhatTheManualSays) {
  const std::int64_t ranks = world().size();
  const std::int64_t bytes = std::int64_t{4} * 960;
  GradientSum sum(world(), {960}, {.microbatches = ranks});
  EXPECT_EQ(sum.sent_bytes(), bytes / ranks * (ranks - 1));
  EXPECT_EQ(sum.memory_bytes(), bytes + sum.sent_bytes());
  sum.set_microbatches(8 * ranks);
  EXPECT_EQ(sum.sent_bytes(), bytes / ranks * (ranks - 1));
  EXPECT_EQ(sum.memory_bytes(), 3 * bytes + sum.sent_bytes());
}

TEST(TreePlans, StayWithinTheirStacksOnManyRanks) {
  EXPECT_EQ(detail::TreePlan(96, 12, 0).merges.size(), 12U);
  EXPECT_EQ(detail::TreePlan(64, 7, 0).merges.size(), 22U);
  for (const auto& [microbatches, ranks] :
       {std::pair(1000, 333), {5, 64}, {(1 << 20) - 1, 1 << 10}}) {
    int depth = 0;
    for (const int merges : detail::TreePlan(microbatches, ranks, 1).merges) {
      ASSERT_LT(depth, detail::max_tree_depth);
      depth += 1 - merges;
    }
    EXPECT_EQ(depth, 1);
  }
}

}  // namespace
}  // namespace weft::test
