#include "embedding/plain_keyed_table.hpp"
#include "support/allocations.hpp"

namespace weft::test {
namespace {

class KeyedTables : public Tables {
 protected:
  /// With gradients of 1, from the last rank.
  void sight(Table& table, const Numbers& keys) const {
    const Numbers own = is_last ? keys : Numbers();
    table.update(table.plan(to_space(own)), to_space(Floats(own.size() * 2, 1), 2));
  }

  static Floats rows_of(Table& table, const Ids& keys) {
    const Plan plan = table.plan(keys);
    return to_host(table.lookup(plan));
  }
};

TEST_F(KeyedTables, FollowThePlainModelBitForBitOnAnyRanks) {
  std::uint64_t seed = 0;
  for_each_simd([&] {
    for (const std::uint64_t end = seed + 5; seed < end; ++seed) {
      SCOPED_TRACE(seed);
      Dice dice(seed + 700);
      const Nodes nodes(dice);
      const KeyedTableOptions options = random_keyed_options(dice);
      const Optimizer& optimizer = optimizers.at(seed % optimizers.size());
      KeyedTable table = keyed_table_on(world(), dice, options, optimizer);
      PlainKeyedTable model(alone, options, optimizer);
      for (const Step& step : random_keyed_steps(dice, options.dim, 120, 6)) {
        take(step, table, world(), dice);
        model.take_step(step);
        model.expect_like(table, 120);
      }
    }
  });
}

TEST_F(KeyedTables, AdmitOnTheNthSightingAndNeverOnALookup) {
  KeyedTable table(world(), {.dim = 2, .initial_range = 0.0F, .admit_after = 3}, Sgd{1});
  const auto keys = to_space(Numbers{-1, 0});
  for (int round = 0; round < 4; ++round) EXPECT_EQ(rows_of(table, keys), Floats(4));
  EXPECT_EQ(table.count_keys().waiting, 0);
  sight(table, {-1, 0, -1});
  EXPECT_EQ(rows_of(table, keys), Floats(4));
  EXPECT_EQ(table.count_keys().waiting, 2);
  sight(table, {-1, 0, -1});
  EXPECT_EQ(rows_of(table, keys), (Floats{-2, -2, 0, 0}));
  EXPECT_EQ(table.count_keys().rows, 1);
}

TEST_F(KeyedTables, CheckForExpiryEveryEighthOfTheAge) {
  KeyedTable table(world(), {.dim = 2, .expire_after = 24}, Sgd{1});
  sight(table, {7});
  for (int step = 2; step <= 27; ++step) {
    table.step();
    EXPECT_EQ(table.count_keys().rows, step < 27 ? 1 : 0) << step;
  }
}

TEST_F(KeyedTables, TakeIdsOfAnyWidthAndSign) {
  KeyedTable table(world(), {.dim = 2}, Sgd{1});
  const Floats last = rows_of(table, to_space(std::vector{UINT64_MAX}));
  EXPECT_EQ(rows_of(table, to_space(std::vector{-1})), last);
  const Floats narrow = rows_of(table, to_space(std::vector{UINT32_MAX}));
  EXPECT_EQ(rows_of(table, to_space(Numbers{UINT32_MAX})), narrow);
  EXPECT_NE(narrow, last);
  Table numbered(world(), {.rows = 5, .dim = 2}, Sgd{1});
  EXPECT_EQ(rows_of(numbered, to_space(std::vector{4U})),
            rows_of(numbered, to_space(std::vector{4})));
}

TEST_F(KeyedTables, KeepAPlanGoodWhileItsKeysAreDroppedAndTheTableGrows) {
  KeyedTable table(world(), {.dim = 2, .initial_range = 0.0F, .expire_after = 1}, Sgd{1});
  const Plan plan = table.plan(to_space(is_last ? Numbers{5} : Numbers()));
  const auto ones = to_space(Floats(is_last ? 2 : 0, 1), 2);
  Numbers others(3000);
  std::iota(others.begin(), others.end(), 100);
  for (int round = 0; round < 2; ++round) {
    table.update(plan, ones);
    table.update(plan, ones);
    EXPECT_EQ(to_host(table.lookup(plan)), Floats(ones.size(), -2));
    sight(table, others);
    EXPECT_EQ(to_host(table.lookup(plan)), Floats(ones.size(), 0));
  }
}

void add_rows_to_themselves(const StepRows& rows, const Vector<std::int64_t>& ids,
                            std::int64_t padding) {
  Kokkos::parallel_for(
      "weft::test::gradients", Range(0, std::ssize(ids)), KOKKOS_LAMBDA(std::int64_t at) {
        if (ids(at) != padding) rows.add(at, 0, Columns<float, 4>::load(rows[at]));
      });
}

TEST_F(KeyedTables, TakeFusedStepsAlikeOnAnyRanks) {
  for_each_simd([&] {
    Dice dice(8);
    const KeyedTableOptions options{.dim = 4, .admit_after = 2, .capacity = 20};
    KeyedTable spread = keyed_table_on(world(), dice, options, Sgd{0.125F});
    KeyedTable whole(alone, options, Sgd{0.125F});
    const Floats first = rows_of_keys_below(whole, 40);
    const std::int64_t padding = key_for(1);
    for (int step = 0; step < 3; ++step) {
      Numbers all;
      Numbers own;
      for (int count = 0; count < 50; ++count) {
        all.push_back(key_for(dice.below(1 + dice.below(40))));
        if (dice.below(world().size()) == world().rank()) own.push_back(all.back());
      }
      for (const auto& [table, keys] : {std::pair(&spread, own), std::pair(&whole, all)}) {
        const auto ids = to_space(keys);
        add_rows_to_themselves(table->begin_step(ids, {.gradient_bound = 1, .padding = padding}),
                               ids, padding);
        table->end_step();
      }
    }
    const Floats rows = rows_of_keys_below(whole, 40);
    EXPECT_EQ(rows_of_keys_below(spread, 40), rows);
    EXPECT_LT(std::abs(rows[0]), std::abs(first[0]));
    EXPECT_EQ(rows[4], first[4]) << "the padding is no key";
  });
}

TEST_F(KeyedTables, AreAsTheyWereAfterARefusedStep) {
  KeyedTable table(world(), {.dim = 2}, Sgd{1});
  EXPECT_TRUE(fails_with(Kind::numeric, {"gradient"}, [&] {
    table.update(table.plan(to_space(Numbers{9})), to_space(Floats(2, is_last ? NAN : 1), 2));
  }));
  EXPECT_EQ(table.count_keys().rows, 0);
  const auto refuses = [](Phrases phrases, const KeyedTableOptions& options) {
    return fails_with(Kind::input, phrases, [&] { KeyedTable(world(), options, Sgd()); });
  };
  EXPECT_TRUE(refuses({"dim is 0"}, {}));
  EXPECT_TRUE(refuses({"admit_after is 0"}, {.dim = 1, .admit_after = 0}));
  EXPECT_TRUE(refuses({"expire_after is 0"}, {.dim = 1, .expire_after = 0}));
  EXPECT_TRUE(refuses({"capacity is 0"}, {.dim = 1, .capacity = 0}));
  EXPECT_TRUE(refuses({"expected_rows is -1"}, {.dim = 1, .expected_rows = -1}));
  EXPECT_TRUE(
      fails_with(Kind::input, {"no numbers"}, [&] { (void)static_cast<Table&>(table).rows(); }));
  if (world().size() > 1) {
    EXPECT_TRUE(refuses({"capacity 2"}, {.dim = 1, .capacity = is_last ? 2 : 3}));
  }
}

TEST_F(KeyedTables, AllocateNothingInStepsOnKnownKeys) {
  if (!can_count_allocations()) GTEST_SKIP() << "the hook for allocations is taken";
  KeyedTable table(world(), {.dim = 2, .expire_after = 3, .capacity = 100}, Adam());
  const auto keys = to_space(Numbers{1, -5, 1, INT64_MIN});
  const auto step = [&] {
    const Plan plan = table.plan(keys);
    table.update(plan, table.lookup(plan));
  };
  step();
  step();
  EXPECT_EQ(views_allocated_by(step), 0);
}

TEST(KeyHashes, AreThoseThatStoredTablesWereOrderedBy) {
  EXPECT_EQ(detail::hash_of_key(1), 0xb456bcfc34c2cb2c);
  std::array<int, 4> counts{};
  for (std::uint64_t key = 0; key < 4000; ++key)
    ++counts.at(static_cast<std::size_t>(detail::part_of_hash(detail::hash_of_key(key << 32U), 4)));
  EXPECT_GT(std::ranges::min(counts), 900);
}

}  // namespace
}  // namespace weft::test
