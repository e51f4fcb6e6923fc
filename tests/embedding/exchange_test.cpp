#include "weft/embedding/exchange.hpp"

#include <numeric>

#include "embedding/sharing.hpp"
#include "support/views.hpp"

namespace weft::test {
namespace {

using Ints = std::vector<int>;

/// Owner, local row, and the global id again, as a kernel works them out.
Numbers mapped_in_a_kernel(const Partition& partition) {
  const Matrix<std::int64_t> mapped("mapped", partition.rows(), 3);
  Kokkos::parallel_for(
      "weft::test::map", Range(0, partition.rows()), KOKKOS_LAMBDA(std::int64_t id) {
        mapped(id, 0) = partition.owner(id);
        mapped(id, 1) = partition.to_local(id);
        mapped(id, 2) = partition.to_global(partition.to_local(id), partition.owner(id));
      });
  return to_host(mapped);
}

TEST(Partition, MapsAsDglDoesOnTheHostAndInKernels) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    const int parts = 1 + dice.below(9);
    const Partition partition = random_partition(dice, dice.below(30), parts);
    const bool is_by_remainder = partition.to_string().find("remainder") != std::string::npos;
    Numbers sizes(static_cast<std::size_t>(parts));
    Numbers expected;
    int owner = 0;
    for (std::int64_t id = 0; id < partition.rows(); ++id) {
      while (!is_by_remainder &&
             sizes[static_cast<std::size_t>(owner)] == partition.local_size(owner))
        ++owner;
      if (is_by_remainder) owner = static_cast<int>(id % parts);
      EXPECT_EQ(partition.owner(id), owner);
      expected.insert(expected.end(), {owner, sizes[static_cast<std::size_t>(owner)]++, id});
    }
    EXPECT_EQ(mapped_in_a_kernel(partition), expected);
    for (int part = 0; part < parts; ++part)
      EXPECT_EQ(partition.local_size(part), sizes[static_cast<std::size_t>(part)]);
  }
  const Partition huge = Partition::by_remainder(std::int64_t{1} << 40, 3);
  EXPECT_EQ(huge.to_global(huge.to_local(huge.rows() - 2), huge.owner(huge.rows() - 2)),
            huge.rows() - 2);
  EXPECT_TRUE(fails_with(Kind::input, {"bound 2 is 3"}, [] { Partition::by_range({0, 4, 3, 9}); }));
  EXPECT_TRUE(fails_with(Kind::input, {"bound 0 is 1"}, [] { Partition::by_range({1, 4}); }));
  EXPECT_TRUE(fails_with(Kind::input, {"0 parts"}, [] { Partition::by_remainder(4, 0); }));
}

struct WorkedRank {
  Ints order;
  Numbers counts;
  Ints pushed_ids;
  Ints pushed_values;
  Numbers local_ids;
};

void check_worked_example(const Communicator& ranks, const Partition& partition,
                          const std::array<WorkedRank, 3>& table) {
  const auto rank = static_cast<std::size_t>(ranks.rank());
  const auto ids = to_space(std::array<Ints, 3>{{{7, 0, 4, 7, 3}, {}, {9, 1, 7, 5, 0}}}.at(rank));
  const auto values =
      to_space(std::array<Ints, 3>{{{10, 11, 12, 13, 14}, {}, {30, 31, 32, 33, 34}}}.at(rank));
  const WorkedRank& expected = table.at(rank);
  const Permutation permutation = partition.permutation(Space(), ids);
  EXPECT_EQ(to_host(permutation.order), expected.order);
  EXPECT_EQ(permutation.counts, expected.counts);

  Exchange exchange(ranks, partition);
  const auto pushed = exchange.push(ids, values);
  EXPECT_EQ(to_host(pushed.ids), expected.pushed_ids);
  EXPECT_EQ(to_host(pushed.values), expected.pushed_values);
  Numbers local_ids;
  for (const int id : expected.pushed_ids) local_ids.push_back(partition.to_local(id));
  EXPECT_EQ(local_ids, expected.local_ids);

  Numbers shard;
  while (std::ssize(shard) < partition.local_size(ranks.rank()))
    shard.push_back(100 + partition.to_global(std::ssize(shard), ranks.rank()));
  EXPECT_EQ(to_host(exchange.pull(ids, to_space(shard))),
            (std::array<Numbers, 3>{{{107, 100, 104, 107, 103}, {}, {109, 101, 107, 105, 100}}}.at(
                rank)));
}

TEST(Exchange, GivesDglsResultsOnThreeRanks) {
  if (world().size() < 3) GTEST_SKIP() << "needs three ranks";
  on_first_ranks(3, [](const Communicator& ranks) {
    check_worked_example(
        ranks, Partition::by_remainder(10, 3),
        {{{{1, 4, 0, 2, 3}, {2, 3, 0}, {0, 3, 9, 0}, {11, 14, 30, 34}, {0, 1, 3, 0}},
          {{}, {0, 0, 0}, {7, 4, 7, 1, 7}, {10, 12, 13, 31, 32}, {2, 1, 2, 0, 2}},
          {{0, 4, 1, 2, 3}, {2, 2, 1}, {5}, {33}, {1}}}});
    check_worked_example(
        ranks, Partition::by_range({0, 4, 4, 10}),
        {{{{1, 4, 0, 2, 3}, {2, 0, 3}, {0, 3, 1, 0}, {11, 14, 31, 34}, {0, 3, 1, 0}},
          {{}, {0, 0, 0}, {}, {}, {}},
          {{1, 4, 0, 2, 3},
           {2, 0, 3},
           {7, 4, 7, 9, 7, 5},
           {10, 12, 13, 30, 32, 33},
           {3, 0, 3, 5, 3, 1}}}});
  });
}

/// Every rank's ids and values are functions of the seed, so each can work out what it should get.
template <class Id, class Value>
struct Model {
  Partition partition;
  std::int64_t width;
  std::uint64_t seed;
  std::int64_t most_ids;
  bool has_all_ids = false;

  [[nodiscard]] std::vector<Id> ids_of(int rank) const {
    Dice dice(seed * 10 + static_cast<std::uint64_t>(rank));
    std::vector<Id> ids(static_cast<std::size_t>(
        has_all_ids ? most_ids : dice.below(3) * dice.below(most_ids / 2)));
    for (Id& id : ids) id = static_cast<Id>(dice.below(partition.rows()));
    return ids;
  }

  void append_row(std::vector<Value>& rows, std::int64_t label) const {
    const float first = 2 * Random(seed).uniform(static_cast<std::uint64_t>(label)) - 1;
    for (std::int64_t column = 0; column < width; ++column) {
      rows.push_back(std::is_integral_v<Value>
                         ? static_cast<Value>(label * 7 + column)
                         : static_cast<Value>(first / static_cast<float>(column + 1)));
    }
  }

  void check_pull(Exchange& exchange, const Plan& plan) const {
    std::vector<Value> shard;
    std::vector<Value> expected;
    for (std::int64_t row = 0; row < partition.local_size(world().rank()); ++row)
      append_row(shard, partition.to_global(row, world().rank()));
    for (const Id id : ids_of(world().rank())) append_row(expected, id);
    const auto rows = to_space(std::vector<Value>(expected.size()), width);
    exchange.pull(plan, to_space(shard, width), rows);
    EXPECT_TRUE(to_host(rows) == expected);
  }

  void check_push(Exchange& exchange, const Plan& plan) const {
    std::vector<Value> own;
    std::vector<Value> expected;
    Numbers expected_ids;
    std::int64_t label = 0;
    for (int source = 0; source < world().size(); ++source) {
      for (const Id id : ids_of(source)) {
        ++label;
        if (source == world().rank()) append_row(own, label);
        if (partition.owner(id) != world().rank()) continue;
        append_row(expected, label);
        expected_ids.push_back(id);
      }
    }
    ASSERT_EQ(plan.arrivals(), std::ssize(expected_ids));
    const auto received = to_space(std::vector<Value>(expected.size()), width);
    exchange.push(plan, to_space(own, width), received);
    EXPECT_TRUE(to_host(received) == expected);
    EXPECT_EQ(to_host(exchange.pushed_ids(plan)), expected_ids);
  }

  [[nodiscard]] Plan plan_on(Exchange& exchange, const ExchangePlanOptions& options = {}) const {
    return exchange.plan(to_space(ids_of(world().rank())), options);
  }
};

// On one rank these are DGL's own four tests.
TEST(Exchange, PassesDglsCasesOnAnyRanks) {
  for (const bool is_by_range : {false, true}) {
    const auto partition_of = [&](std::int64_t rows) {
      Numbers bounds;
      for (int part = 0; part <= world().size(); ++part)
        bounds.push_back(rows * part / world().size());
      return is_by_range ? Partition::by_range(bounds)
                         : Partition::by_remainder(rows, world().size());
    };
    const Model<std::int32_t, float> pushes{partition_of(10'000), 100, 1, 10'000, true};
    Exchange for_pushes(world(), pushes.partition);
    pushes.check_push(for_pushes, pushes.plan_on(for_pushes));
    const Model<std::int64_t, float> pulls{partition_of(100'000), 100, 2, 10'000, true};
    Exchange for_pulls(world(), pulls.partition);
    pulls.check_pull(for_pulls, pulls.plan_on(for_pulls));
  }
}

/// The next plan is always made before this one is used.
template <class Id, class Value>
void check_random_steps(std::uint64_t seed) {
  Dice dice(seed);
  const Nodes nodes(dice);
  Model<Id, Value> model{
      random_partition(dice, 1 + dice.below(dice.below(2) == 0 ? 3 : 90), world().size()),
      std::array<int, 4>{1, 3, 16, 37}.at(dice.below(4U)), seed, 20};
  Exchange exchange(world(), model.partition);
  const ExchangePlanOptions options{.space =
                                        dice.below(2) == 0 ? std::optional(Space()) : std::nullopt};
  Plan plan = model.plan_on(exchange, options);
  for (int step = 0; step < 4; ++step) {
    Model<Id, Value> next = model;
    next.seed += 1000;
    next.most_ids *= 3;
    const Plan ahead = next.plan_on(exchange, options);
    model.check_pull(exchange, plan);
    model.check_push(exchange, plan);
    model.check_pull(exchange, plan);
    plan = ahead;
    model = next;
  }
}

TEST(Exchange, MatchesOneProcessForAnyTypesAndWidths) {
  for_each_simd([] {
    for (std::uint64_t seed = 0; seed < 18; seed += 3) {
      SCOPED_TRACE(seed);
      check_random_steps<std::int32_t, std::uint8_t>(seed);
      check_random_steps<std::int64_t, float>(seed + 1);
      check_random_steps<std::int32_t, std::int64_t>(seed + 2);
    }
  });
}

TEST(Exchange, MovesLargeResultsAndRowsOfSeveralAxes) {
  const Model<std::int64_t, float> large{Partition::by_remainder(500, world().size()), 256, 3, 7000,
                                         true};
  Exchange exchange(world(), large.partition);
  large.check_pull(exchange, large.plan_on(exchange));

  const Kokkos::View<short** [2], Kokkos::LayoutRight, Space::memory_space> shard(
      "shard", large.partition.local_size(world().rank()), 3);
  Kokkos::deep_copy(shard, static_cast<short>(world().rank() + 1));
  const auto rows = exchange.pull(to_space(Ints{world().size() - 1}), shard);
  EXPECT_EQ((Ints{rows.extent_int(0), rows.extent_int(1), rows.extent_int(2)}), (Ints{1, 3, 2}));
  EXPECT_EQ(to_host(rows), std::vector(6, static_cast<short>(world().size())));
}

TEST(Exchange, RefusesBadIdsAndViewsOnAllRanks) {
  const bool is_last = world().rank() == world().size() - 1;
  Exchange exchange(world(),
                    Partition::by_remainder(std::int64_t{2} * world().size(), world().size()));
  const auto refuses = [](Phrases phrases, const std::function<void()>& work) {
    return fails_with(Kind::input, phrases, work);
  };
  const Matrix<float> shard("shard", 2, 4);
  for (const int id : {-1, 2 * world().size()}) {
    const auto ids = to_space(Ints{0, is_last ? id : 1});
    EXPECT_TRUE(refuses({"id " + std::to_string(id), "position 1"},
                        [&] { (void)exchange.pull(ids, shard); }));
    EXPECT_TRUE(refuses({"id " + std::to_string(id)}, [&] { (void)exchange.push(ids, shard); }));
  }
  const Plan plan = exchange.plan(to_space(Ints{0, 1}), {.for_pushes = false});
  EXPECT_TRUE(refuses({"the result has 3 rows", "give it 2"}, [&] {
    exchange.pull(plan, shard, Matrix<float>("rows", is_last ? 3 : 2, 4));
  }));
  EXPECT_TRUE(refuses({"overlap"}, [&] { exchange.pull(plan, shard, shard); }));
  EXPECT_TRUE(refuses({"not for pushes"}, [&] { exchange.push(plan, shard, shard); }));
  EXPECT_TRUE(refuses({"5 parts"}, [] { Exchange(world(), Partition::by_remainder(9, 5)); }));
  if (world().size() == 1) GTEST_SKIP() << "the rest needs two ranks";
  const Plan other = exchange.plan(to_space(Ints{0, 1}));
  EXPECT_TRUE(refuses({"different plans"}, [&] {
    exchange.pull(is_last ? other : plan, shard, Matrix<float>("rows", 2, 4));
  }));
  EXPECT_TRUE(refuses({"16 and of 20 bytes"}, [&] {
    (void)exchange.pull(to_space(Ints{0}), Matrix<float>("shard", 2, is_last ? 5 : 4));
  }));
}

}  // namespace
}  // namespace weft::test
