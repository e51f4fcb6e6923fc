#include <cmath>
#include <limits>

#include "embedding/random_steps.hpp"
#include "support/allocations.hpp"
#include "support/ways.hpp"
#include "weft/checkpoint/checkpoint.hpp"

namespace weft::test {
namespace {

constexpr std::int64_t padding = -7;
constexpr StepOptions within_two{.gradient_bound = 2, .padding = padding};

/// Adds the gradients of the ids that are not padding, a value at a time, and tallies those ids.
void add_by_value(const StepRows& rows, const Vector<std::int64_t>& ids,
                  const Matrix<float>& gradients) {
  const std::int64_t dim = gradients.extent_int(1);
  Kokkos::parallel_for(
      "weft::test::add", Range(0, std::ssize(gradients)), KOKKOS_LAMBDA(std::int64_t at) {
        if (ids(at / dim) == padding) return;
        rows.add(at / dim, static_cast<int>(at % dim), Columns<float, 1>{{gradients.data()[at]}});
        if (at % dim == 0) rows.tally(1, 1);
      });
}

void add_by_row(const StepRows& rows, const Numbers& ids, const Floats& gradients, int dim) {
  using HostRange = Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>;
  Kokkos::parallel_for("weft::test::add", HostRange(0, static_cast<int>(ids.size())),
                       [&](std::int64_t at) {
                         if (ids[static_cast<std::size_t>(at)] == padding) return;
                         rows.add_rows(at, 1, gradients.data() + at * dim, dim);
                         rows.tally(1, 1);
                       });
}

Floats rows_seen(const StepRows& rows, const Vector<std::int64_t>& ids, std::int64_t dim) {
  const Vector<float> seen("weft::test::seen", ids.size() * static_cast<std::size_t>(dim));
  Kokkos::parallel_for(
      "weft::test::read", Range(0, std::ssize(seen)), KOKKOS_LAMBDA(std::int64_t at) {
        if (ids(at / dim) != padding) seen(at) = rows[at / dim][at % dim];
      });
  return to_host(seen);
}

/// The ids of all ranks in a step, of which low ones are frequent, and gradients up to 2.2.
struct FusedCase {
  FusedCase(Dice& dice, const TableOptions& shape) : ids(dice.below(std::size_t{150})) {
    for (std::int64_t& id : ids) {
      id = dice.below(8) == 0 ? padding : dice.below(1 + dice.below(shape.rows));
      const float scale = dice.below(4) == 0 ? 2.2F : 1;
      for (int column = 0; column < shape.dim; ++column)
        gradients.push_back(scale * dice.signed_unit());
    }
  }

  Numbers ids;
  Floats gradients;
};

void take_fused(const FusedCase& step, Table& table, const Communicator& ranks, Dice& dice) {
  const int dim = table.dim();
  const int active_ranks = 1 + dice.below(ranks.size());
  const Floats before = all_rows(table);
  Numbers ids;
  Floats gradients;
  Floats expected_rows;
  for (std::int64_t at = 0; const std::int64_t id : step.ids) {
    const auto first = step.gradients.begin() + dim * at++;
    if (ranks.size() - 1 - dice.below(active_ranks) != ranks.rank()) continue;
    ids.push_back(id);
    gradients.insert(gradients.end(), first, first + dim);
    for (int column = 0; column < dim; ++column)
      expected_rows.push_back(id == padding ? 0
                                            : before[static_cast<std::size_t>(id * dim + column)]);
  }
  const auto on_space = to_space(ids);
  const StepRows rows = table.begin_step(on_space, within_two);
  EXPECT_TRUE(rows_seen(rows, on_space, dim) == expected_rows);
  if (dice.below(2) == 0 && space_is_host) {
    add_by_row(rows, ids, gradients, dim);
  } else {
    add_by_value(rows, on_space, to_space(gradients, dim));
  }
  std::array<std::int64_t, 2> tallies{1, 10};
  table.end_step(tallies);
  EXPECT_EQ(tallies[0], ranks.size());
  EXPECT_EQ(tallies[1], std::int64_t{10} * ranks.size() + std::ssize(step.ids) -
                            std::count(step.ids.begin(), step.ids.end(), padding));
}

Floats fused(const Communicator& ranks, Dice dice, const TableOptions& options,
             const Optimizer& optimizer, const std::vector<FusedCase>& steps) {
  Table table = table_on(ranks, dice, options, optimizer);
  for (const FusedCase& step : steps) take_fused(step, table, ranks, dice);
  return all_rows(table);
}

using FusedSteps = Tables;

TEST_F(FusedSteps, FollowEveryOptimizerAndHaveTheSameBitsOnAnyMeshNodesAndSimdWidth) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed + 500);
    const Optimizer& optimizer = optimizers[seed % optimizers.size()];
    TableOptions options = random_options(dice);
    const std::vector<FusedCase> steps{{dice, options}, {dice, options}, {dice, options}};
    PlainTable plain(fused(alone, dice, options, optimizer, {}), options.dim, optimizer);
    for (const FusedCase& step : steps) {
      Floats clipped = step.gradients;
      for (float& value : clipped) value = std::clamp(value, -2.0F, 2.0F);
      for (std::size_t at = 0; at < step.ids.size(); ++at) {
        if (step.ids[at] != padding) plain.add(step.ids[at], &clipped[at * options.dim]);
      }
      plain.step();
    }
    expect_near(fused(alone, dice, options, optimizer, steps), plain.weights, 2e-5);

    if (seed % 4 == 0) options.wire = ElementType::bf16;
    const Floats expected = fused(alone, dice, options, optimizer, steps);
    for_each_simd([&] {
      const Nodes nodes(dice);
      EXPECT_TRUE(fused(world(), Dice(dice.below(std::uint64_t{9999})), options, optimizer,
                        steps) == expected);
    });
  }
}

TEST_F(FusedSteps, AreTheSameWhenCheckedStagedOrSentInPieces) {
  Dice dice(3);
  const TableOptions options{.rows = 40, .dim = 12};
  const std::vector<FusedCase> steps{{dice, options}, {dice, options}};
  const Floats expected = fused(alone, dice, options, adagrad, steps);
  for (const int levels : {1, 2}) {
    const Nodes nodes(2, levels);
    for_each_way([&] {
      Table table(world(), options, adagrad);
      for (const FusedCase& step : steps) take_fused(step, table, world(), dice);
      EXPECT_TRUE(all_rows(table) == expected);
    });
  }
}

TEST_F(FusedSteps, CannotOverflowAndTakeARowWithNoGradientAsZero) {
  constexpr std::size_t each = 1 << 12;
  for_each_simd([&] {
    Table table(world(), {.dim = 16, .members = {{"a", 1}, {"b", 1}}, .initial_range = 0.0F},
                Sgd{1});
    const auto ids = to_space(Numbers(each));
    const auto none = to_space(Numbers{});
    add_by_value(table.begin_step({ids, none}, within_two), ids,
                 to_space(Floats(16 * each, 1e9F), 16));
    table.end_step();
    (void)table.begin_step({ids, ids}, within_two);
    table.end_step();
    const auto first = to_space(Numbers{0});
    const Plan plan = table.plan({first, first});
    Floats expected(16, -2.0F * each * static_cast<float>(world().size()));
    expected.resize(32);
    EXPECT_EQ(to_host(table.lookup(plan)), expected);
  });
}

TEST_F(FusedSteps, FailOnAllRanksAndChangeNothing) {
  for (const int node_count : {1, 2}) {
    Dice dice(static_cast<std::uint64_t>(node_count));
    const Nodes nodes(node_count);
    Table table = table_on(world(), dice, {.rows = 10, .dim = 32}, adagrad);
    const Floats before = all_rows(table);
    const auto step = [&](const Numbers& ids, float last_value,
                          const StepOptions& options = within_two) {
      Floats gradients(ids.size() * 32, 1);
      gradients.back() = last_value;
      const auto on_space = to_space(ids);
      const StepRows rows = table.begin_step(on_space, options);
      space_is_host ? add_by_row(rows, ids, gradients, 32)
                    : add_by_value(rows, on_space, to_space(gradients, 32));
      table.end_step();
    };
    for_each_simd([&] {
      for (const float bad : {std::nanf(""), -std::numeric_limits<float>::infinity(), 0x1p32F})
        EXPECT_TRUE(fails_with(Kind::numeric, {"limit is 2^32"}, [&] {
          step({3, 4}, is_last ? bad : 1);
        }));
      for (const std::int64_t id : {-1, 10}) {
        EXPECT_TRUE(
            fails_with(Kind::input, {"id " + std::to_string(id), "position 1", "0 to 9"}, [&] {
              step({0, is_last ? id : 1, 0}, 1);
            }));
      }
    });
    for (const float bound : {0.0F, -1.0F, 0x1p32F, std::nanf("")}) {
      EXPECT_TRUE(fails_with(Kind::input, {"gradient_bound is", "2^31"},
                             [&] { step({0}, 1, {.gradient_bound = is_last ? bound : 1}); }));
    }
    EXPECT_TRUE(fails_with(Kind::input, {"call begin_step first"}, [&] { table.end_step(); }));
    const auto ids = ids_below(2);
    const Plan plan = table.plan(ids);
    (void)table.begin_step(ids, within_two);
    EXPECT_TRUE(
        fails_with(Kind::input, {"call end_step first"}, [&] { (void)table.lookup(plan); }));
    EXPECT_TRUE(fails_with(Kind::input, {"call end_step first"}, [&] { step({0}, 1); }));
    EXPECT_TRUE(fails_with(Kind::input, {"no checkpoint holds", "end_step"}, [&] {
      save_checkpoint(world(), folder / "c", {{"t", table}});
    }));
    Numbers too_many(is_last ? max_tallies + 1 : 1);
    EXPECT_TRUE(fails_with(Kind::input, {"got 9 tallies"}, [&] { table.end_step(too_many); }));
    if (world().size() > 1) {
      EXPECT_TRUE(fails_with(Kind::input, {"gradient_bound from 1 to 2"},
                             [&] { step({0}, 1, {.gradient_bound = is_last ? 2.0F : 1}); }));
      table.set_rate(is_last ? 0.5F : 0.25F);
      EXPECT_TRUE(fails_with(Kind::input, {"rates from 0.25 to 0.5"}, [&] { step({0}, 1); }));
    }
    EXPECT_EQ(all_rows(table), before);
    table.set_rate(1);
    step({0}, 1);
    EXPECT_NE(all_rows(table), before);
    table.accumulate(plan, table.lookup(plan));
    EXPECT_TRUE(fails_with(Kind::input, {"call step before"}, [&] { step({0}, 1); }));
  }
}

TEST_F(FusedSteps, AllocateNoViewsOnceTheyAreSteady) {
  if (!can_count_allocations()) GTEST_SKIP() << "the double needs the hook";
  const Nodes nodes(2);
  Table table(world(), {.rows = 1000, .dim = 16}, Adam());
  const auto ids = ids_below(500);
  const auto gradients = to_space(Floats(std::size_t{500} * 16, 1), 16);
  const auto step = [&] {
    add_by_value(table.begin_step(ids, within_two), ids, gradients);
    table.end_step();
  };
  EXPECT_GT(views_allocated_by(step), 0);
  EXPECT_EQ(views_allocated_by(step), 0);
}

}  // namespace
}  // namespace weft::test
