#include "weft/embedding/table.hpp"

#include <cmath>
#include <limits>

#include "embedding/random_steps.hpp"
#include "embedding/torch_cases.hpp"
#include "support/allocations.hpp"
#include "weft/checkpoint/checkpoint.hpp"

namespace weft::test {
namespace {

TEST_F(Tables, LookUpRowsInTheOrderAskedWithRepeatsAndRoundThemAllForTheWire) {
  const Numbers ids = world().rank() == 1 ? Numbers{} : Numbers{7, 0, 4, 7, 3, 9};
  for (const ElementType wire : {ElementType::f32, ElementType::f16, ElementType::bf16}) {
    const Nodes nodes(wire == ElementType::f16 ? 3 : 1);
    Table table(world(), {.rows = 10, .dim = 19, .initial_range = 0.5F, .seed = 3, .wire = wire},
                adagrad);
    Floats expected;
    for (std::size_t at = 0; at < 19 * ids.size(); ++at) {
      const float value =
          Random(3).uniform(static_cast<std::uint64_t>(ids[at / 19]) * 19 + at % 19) - 0.5F;
      const auto rounded = wire == ElementType::f16 ? static_cast<float>(Float16(value))
                                                    : static_cast<float>(BFloat16(value));
      expected.push_back(wire == ElementType::f32 ? value : rounded);
    }
    const Plan plan = table.plan(to_space(ids));
    const Plan other =
        table.plan(to_space(Numbers{1}));  // must not take over the first one's buffers
    EXPECT_EQ(plan.size(), std::ssize(ids));
    for_each_simd([&] { EXPECT_EQ(to_host(table.lookup(plan)), expected); });
  }
}

TEST_F(Tables, PoolBagsAndGiveTheGradientsOfTheirWeights) {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Nodes nodes(dice);
    const TableOptions options = random_options(dice);
    Table table = table_on(world(), dice, options, adagrad);
    const Floats rows = all_rows(table);
    const Lookup lookup(dice, options, 1);
    const Share share(lookup, table, world(), dice);
    const auto dim = static_cast<std::size_t>(options.dim);
    std::vector<double> pooled;
    std::vector<double> of_weights;
    for (const Lookup::Bag* bag : share.own) {
      pooled.resize(pooled.size() + dim);
      for (std::size_t at = 0; at < bag->ids.size(); ++at) {
        const float* const row = &rows[static_cast<std::size_t>(bag->ids[at]) * dim];
        for (std::size_t column = 0; column < dim; ++column)
          pooled[pooled.size() - dim + column] += lookup.factor(*bag, at) * row[column];
        of_weights.push_back(std::inner_product(row, row + dim, bag->gradient.begin(), 0.0) *
                             lookup.factor(*bag, at) / bag->weights[at]);
      }
    }
    const Floats first = to_host(table.pool(*share.plan, share.bags));
    expect_near(first, pooled, 1e-6);
    for_each_simd([&] {
      EXPECT_TRUE(to_host(table.pool(*share.plan, share.bags)) == first);
      expect_near(to_host(table.weight_gradients(*share.plan, share.bags, share.gradients)),
                  of_weights, 1e-6);
    });
  }
}

TEST_F(Tables, MatchPyTorchsOptimizers) {
  const TorchCases torch;
  for (const TorchCases::Case& given : torch.cases) {
    SCOPED_TRACE(given.name);
    Table table(world(), {.rows = 11, .dim = 5}, given.optimizer);
    const auto own_part = [&](const auto& all, std::size_t width) {
      std::decay_t<decltype(all)> own;
      for (std::size_t at = 0; at < all.size(); ++at) {
        if (static_cast<int>(at / width) % world().size() == world().rank()) own.push_back(all[at]);
      }
      return own;
    };
    Kokkos::deep_copy(table.local_weights(), to_space(own_part(torch.initial, 5), 5));
    for (std::size_t step = 0; step < torch.ids.size(); ++step) {
      table.update(table.plan(to_space(own_part(torch.ids[step], 1))),
                   to_space(own_part(torch.gradients[step], 5), 5));
      expect_near(all_rows(table), {given.weights[step].begin(), given.weights[step].end()}, 1e-6);
    }
    save_checkpoint(world(), folder / "c", {{"t", table}});
    for (const auto& [name, expected] : given.state) {
      Floats stored(expected.size());
      State state{{"t." + name, ShardedTensor::from_rank_offsets({stored.data(), {11, 5}}, {})}};
      load_checkpoint(world(), folder / "c", state);
      for (std::size_t at = 0; at < stored.size(); ++at)
        EXPECT_NEAR(stored[at], expected[at], 1e-6 * (1 + std::abs(expected[at])));
    }
  }
}

TEST_F(Tables, FollowEveryOptimizerAndHaveTheSameBitsOnAnyMeshAndSimdWidth) {
  for (std::uint64_t seed = 0; seed < 18; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed + 100);
    const Optimizer& optimizer = optimizers[seed % optimizers.size()];
    const TableOptions options = random_options(dice);
    const std::vector<Step> steps = random_steps(dice, options, {1, 4, 0, 0.5F});
    PlainTable plain(trained(alone, dice, options, optimizer, {}), options.dim, optimizer);
    for (const Step& step : steps) take(step, plain);
    const Floats expected = trained(alone, dice, options, optimizer, steps);
    expect_near(expected, plain.weights, 2e-5);
    const Nodes nodes(dice);
    for_each_simd([&] {
      EXPECT_TRUE(trained(world(), Dice(dice.below(std::uint64_t{9999})), options, optimizer,
                          steps) == expected);
    });
  }
}

TEST_F(Tables, EachRowKeepsItsPrecisionBesideRowsOfAnyOtherMagnitude) {
  Table table(world(), {.rows = 5, .dim = 2, .initial_range = 0.0F}, Sgd{1});
  const Floats gradients{3e9F,     -1e9F,    1.1F,     0.3F,     1.1e-9F,
                         -0.3e-9F, 1.1e-18F, 0.3e-18F, 1.1e-27F, -0.3e-27F};
  table.update(table.plan(ids_below(5)), to_space(gradients, 2));
  const Floats rows = all_rows(table);
  for (std::size_t at = 0; at < rows.size(); ++at)
    EXPECT_FLOAT_EQ(rows[at], -gradients[at] * static_cast<float>(world().size()));
}

TEST_F(Tables, ManyEqualGradientsCannotOverflow) {
  constexpr std::size_t each = 1 << 15;
  Table table(world(), {.rows = 1, .dim = 1, .initial_range = 0.0F}, Sgd{1});
  table.update(table.plan(to_space(Numbers(each))),
               to_space(Floats(each, std::nextafter(2.0F, 0.0F)), 1));
  EXPECT_FLOAT_EQ(all_rows(table).at(0), -2.0F * each * static_cast<float>(world().size()));
}

TEST_F(Tables, WideSumsKeepTwentyBitsOfAMillionGradients) {
  const auto each = static_cast<std::size_t>(1'000'000 / world().size());
  const float gradient = 1 + 0x1p-20F;
  const auto mean_with = [&](Precision precision) {
    const Nodes nodes(2);
    Table table(world(), {.rows = 1, .dim = 1, .initial_range = 0.0F, .precision = precision},
                Sgd{1});
    table.update(table.plan(to_space(Numbers(each))), to_space(Floats(each, gradient), 1));
    return -all_rows(table).at(0) / static_cast<double>(each * world().size());
  };
  EXPECT_NEAR(mean_with(Precision::wide), gradient, 0x1p-23);
  EXPECT_EQ(mean_with(Precision::by_row), 1);
}

TEST_F(Tables, GradientsAndResultsMayStartAtAnyFloat) {
  const auto trained_from = [&](std::size_t offset) {
    Table table(world(), {.rows = 3, .dim = 8}, Adam{});
    const Plan plan = table.plan(to_space(Numbers{2, 0, 2}));
    const auto storage = to_space(Floats(32));
    const Matrix<float> rows(storage.data() + offset, 3, 8);
    table.lookup(plan, rows);
    table.update(plan, rows);
    const Bags bags{to_space(Numbers{0, 1, 1, 3})};
    table.pool(plan, bags, rows);
    table.update(plan, bags, rows);
    return all_rows(table);
  };
  for_each_simd([&] { EXPECT_EQ(trained_from(1), trained_from(0)); });
}

TEST_F(Tables, BadIdsBagsAndGradientsFailOnAllRanksAndChangeNothing) {
  Dice dice(1);
  const Nodes nodes(2);
  Table table = table_on(world(), dice, {.rows = 10, .dim = 100}, adagrad);
  const Floats before = all_rows(table);
  const auto refuses = [](Phrases phrases, const std::function<void()>& work) {
    return fails_with(Kind::input, phrases, work);
  };
  for (const std::int64_t id : {-1, 10}) {
    EXPECT_TRUE(refuses({"id " + std::to_string(id), "position 1", "0 to 9"}, [&] {
      (void)table.plan(to_space(Numbers{0, is_last ? id : 1}));
    }));
  }

  EXPECT_TRUE(refuses({"got 0 lists", "give 1"}, [&] {
    (void)(is_last ? table.plan(std::span<const Ids>()) : table.plan(ids_below(1)));
  }));

  const Plan plan = table.plan(to_space(Numbers{5}));
  const auto ones = to_space(Floats(100, 1), 100);
  const auto one_bag = to_space(Numbers{0, 1});
  for_each_simd([&] {
    for (const float bad : {std::nanf(""), -std::numeric_limits<float>::infinity(), 0x1p32F}) {
      for (const std::size_t column : {std::size_t{0}, std::size_t{99}}) {
        Floats gradient(100, 1);
        if (is_last) gradient[column] = bad;
        EXPECT_TRUE(fails_with(Kind::numeric, {"limit is 2^32"},
                               [&] { table.update(plan, to_space(gradient, 100)); }));
      }
      EXPECT_TRUE(fails_with(Kind::numeric, {"limit is 2^32"}, [&] {
        table.update(plan, {one_bag, Pooling::sum, to_space(Floats{is_last ? bad : 1})}, ones);
      }));
    }
  });
  EXPECT_TRUE(refuses({"2 x 100; give 1 x 100"},
                      [&] { table.update(plan, to_space(Floats(is_last ? 200 : 100), 100)); }));
  EXPECT_TRUE(refuses({"offset 1 of the bags is 2"}, [&] {
    (void)table.pool(plan, {to_space(Numbers{0, is_last ? 2 : 1})});
  }));
  EXPECT_TRUE(refuses({"offset 2 of the bags is 0"}, [&] {
    table.update(plan, {to_space(Numbers{0, 1, 0, 1})}, ones);
  }));
  EXPECT_TRUE(refuses({"2 weights"}, [&] {
    (void)table.pool(plan, {one_bag, Pooling::sum, to_space(Floats(2))});
  }));
  const Plan pair = table.plan(to_space(Numbers{1, 2}));
  const auto wide = to_space(Floats(400), 200);
  EXPECT_TRUE(refuses({"gaps between their rows"}, [&] {
    table.update(pair, Kokkos::subview(wide, Kokkos::ALL, std::pair(0, 100)));
  }));
  if (world().size() > 1) {
    if (is_last) table.accumulate(plan, ones);
    EXPECT_TRUE(refuses({"different plans"}, [&] { table.step(); }));
    table.set_rate(is_last ? 0.5F : 0.25F);
    EXPECT_TRUE(refuses({"rates from 0.25 to 0.5"}, [&] { table.update(plan, ones); }));
  }
  Table other(world(), {.rows = 10, .dim = 100}, adagrad);
  EXPECT_TRUE(refuses({"another table"}, [&] { (void)other.lookup(plan); }));
  EXPECT_EQ(all_rows(table), before);
}

TEST_F(Tables, BadOptionsAreNamed) {
  const auto refuses = [](Phrases phrases, const TableOptions& options,
                          const Optimizer& optimizer = adagrad) {
    return fails_with(Kind::input, phrases, [&] { Table(world(), options, optimizer); });
  };
  EXPECT_TRUE(refuses({"rows is 0"}, {.dim = 1}));
  EXPECT_TRUE(refuses({"dim is 4097"}, {.rows = 1, .dim = 4097}));
  EXPECT_TRUE(refuses({"epsilon is 0"}, {.rows = 1, .dim = 1}, Adagrad{.epsilon = 0}));
  EXPECT_TRUE(refuses({"a beta is 1"}, {.rows = 1, .dim = 1}, Adam{.beta2 = 1}));
  EXPECT_TRUE(refuses({"wire is I8"}, {.rows = 1, .dim = 1, .wire = ElementType::i8}));
  EXPECT_TRUE(refuses({"named 'a'"}, {.dim = 1, .members = {{"a", 1}, {"a", 2}}}));
  EXPECT_TRUE(
      refuses({"partition has 2 rows"},
              {.rows = 1, .dim = 1, .partition = Partition::by_remainder(2, world().size())}));
  if (world().size() == 1) GTEST_SKIP() << "the rest needs two ranks";
  EXPECT_TRUE(refuses({"rows 2", "rows 1"}, {.rows = 1 + world().rank(), .dim = 1}));
}

TEST_F(Tables, ALoopOfUpdatesAloneReusesPlansOfAnotherSpace) {
  if (!can_count_allocations()) GTEST_SKIP() << "the double needs the hook";
  const Nodes nodes(1);
  Table table(world(), {.rows = 50, .dim = 2}, Sgd());
  const auto ids = ids_below(50);
  const auto gradients = to_space(Floats(100), 2);
  const auto steps = [&] {
    for (int step = 0; step < 4; ++step)
      table.update(table.plan(ids, {.space = Space()}), gradients);
  };
  EXPECT_GT(views_allocated_by(steps), 0);
  EXPECT_EQ(views_allocated_by(steps), 0);
}

TEST_F(Tables, ASteadyStepAllocatesNoViews) {
  if (!can_count_allocations()) GTEST_SKIP() << "the double needs the hook";
  Dice dice(4);
  const Nodes nodes(2);
  Table table = table_on(world(), dice, {.rows = 1000, .dim = 16}, Adam());
  const auto ids = ids_below(500);
  const Bags bags{to_space(Numbers{0, 100, 500})};
  const auto step = [&] {
    const Plan plan = table.plan(ids);
    const Plan pooled = table.plan(ids);
    table.accumulate(plan, table.lookup(plan));
    table.update(pooled, bags, table.pool(pooled, bags));
  };
  EXPECT_GT(views_allocated_by(step), 0);
  EXPECT_EQ(views_allocated_by(step), 0);
}

}  // namespace
}  // namespace weft::test
