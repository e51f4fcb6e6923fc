#include "weft/embedding/table.hpp"

#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "support/ranks.hpp"
#include "support/views.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/embedding/detail/row_blocks.hpp"
#include "weft/mesh/mesh.hpp"

namespace weft::test {
namespace {

using Ids = std::vector<std::int64_t>;
using Floats = std::vector<float>;

constexpr RowwiseAdagrad adagrad{.rate = 0.1F, .epsilon = 1e-30F};

Floats all_rows(Table& table) {
  Ids ids(static_cast<std::size_t>(table.rows()));
  std::iota(ids.begin(), ids.end(), 0);
  const Plan plan = table.plan(to_space(ids));
  return to_host(table.lookup(plan));
}

/// The ids and gradients of one step, over all ranks. Low ids are frequent.
struct Step {
  Step(Dice& dice, const TableOptions& shape, float scale = 1) : dim(shape.dim) {
    for (int count = dice.below(200); count > 0; --count) {
      ids.push_back(dice.below(1 + dice.below(shape.rows)));
      for (int column = 0; column < dim; ++column) gradients.push_back(scale * dice.signed_unit());
    }
  }

  /// Deals the ids out at random, so that some ranks may get none.
  void apply(Table& table, const Communicator& ranks, std::uint64_t seed) const {
    Dice dice(seed);
    const int takers = 1 + dice.below(ranks.size());
    Ids my_ids;
    Floats mine;
    for (std::ptrdiff_t at = 0; at < std::ssize(ids); ++at) {
      if (ranks.size() - 1 - dice.below(takers) != ranks.rank()) continue;
      my_ids.push_back(ids[static_cast<std::size_t>(at)]);
      mine.insert(mine.end(), gradients.begin() + at * dim, gradients.begin() + (at + 1) * dim);
    }
    table.update(table.plan(to_space(my_ids)), to_space(mine, dim));
  }

  int dim;
  Ids ids;
  Floats gradients;
};

/// Row-wise Adagrad in one process, in doubles.
struct PlainTable {
  void apply(const Step& step) {
    const auto dim = static_cast<std::size_t>(step.dim);
    std::map<std::size_t, std::vector<double>> sums;
    for (std::size_t at = 0; at < step.gradients.size(); ++at) {
      auto& sum = sums.try_emplace(static_cast<std::size_t>(step.ids[at / dim]), dim).first->second;
      sum[at % dim] += step.gradients[at];
    }
    for (const auto& [row, sum] : sums) {
      squares[row] += std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0) / step.dim;
      for (std::size_t column = 0; column < dim; ++column) {
        weights[row * dim + column] -=
            adagrad.rate * sum[column] / (std::sqrt(squares[row]) + adagrad.epsilon);
      }
    }
  }

  std::vector<double> weights;
  std::map<std::size_t, double> squares = {};
};

TableOptions random_options(Dice& dice) {
  const std::vector<int> dims{1, 3, 8, 16, 20, 47, 128, 150};
  return {.rows = 1 + dice.below(dice.below(2) == 0 ? 4 : 300),
          .dim = dims[dice.below(dims.size())],
          .seed = dice.below(std::uint64_t{1000})};
}

Table table_on(const Communicator& ranks, int copies, TableOptions options) {
  const Mesh mesh(ranks, {{"dp", copies}, {"ep", rest}});
  options.replicas = mesh["dp"];
  return {mesh["ep"], options, adagrad};
}

Floats trained(const Communicator& ranks, int copies, const TableOptions& options,
               const std::vector<Step>& steps) {
  Table table = table_on(ranks, copies, options);
  std::uint64_t seed = options.seed;
  for (const Step& step : steps) step.apply(table, ranks, ++seed);
  return all_rows(table);
}

class Tables : public ::testing::Test {
 protected:
  const Communicator alone = world().split(world().rank(), 0, "alone");
};

TEST_F(Tables, LookUpRowsInTheOrderAskedWithRepeats) {
  const TableOptions options{.rows = 10, .dim = 2, .initial_range = 0.5F, .seed = 3};
  Table table(world(), options, adagrad);
  const Ids ids = world().rank() == 1 ? Ids{} : Ids{7, 0, 4, 7, 3, 9};
  Floats expected;
  for (const std::int64_t id : ids) {
    for (const std::int64_t position : {2 * id, 2 * id + 1}) {
      expected.push_back(Random(3).uniform(static_cast<std::uint64_t>(position)) - 0.5F);
    }
  }
  const Plan plan = table.plan(to_space(ids));
  const Plan other = table.plan(to_space(Ids{1}));  // must not take over the first one's buffers
  EXPECT_EQ(plan.size(), std::ssize(ids));
  for_each_simd([&] { EXPECT_EQ(to_host(table.lookup(plan)), expected); });
}

TEST_F(Tables, FollowAdagradForGradientsOfAnyMagnitude) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    Dice dice(seed);
    const TableOptions options = random_options(dice);
    const float scale = std::pow(10.0F, static_cast<float>(dice.below(20) - 12));
    const Floats start = trained(alone, 1, options, {});
    PlainTable plain{{start.begin(), start.end()}};
    std::vector<Step> steps;
    for (int count = 0; count < 3; ++count) plain.apply(steps.emplace_back(dice, options, scale));
    const Floats actual = trained(world(), 1, options, steps);
    for (std::size_t at = 0; at < actual.size(); ++at) {
      ASSERT_NEAR(actual[at], plain.weights[at], 2e-6) << "seed " << seed << ", scale " << scale;
    }
  }
}

TEST_F(Tables, HaveTheSameBitsOnAnyMeshAndAnySimdWidth) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    Dice dice(seed + 100);
    const TableOptions options = random_options(dice);
    const std::vector<Step> steps{{dice, options}, {dice, options, 100}, {dice, options, 0}};
    const Floats expected = trained(alone, 1, options, steps);
    for (int copies = 1; copies <= world().size(); ++copies) {
      if (world().size() % copies != 0) continue;
      for_each_simd([&] {
        EXPECT_TRUE(trained(world(), copies, options, steps) == expected)
            << "seed " << seed << ", " << copies << " copies";
      });
    }
  }
}

TEST_F(Tables, ManyEqualGradientsCannotOverflow) {
  constexpr std::size_t each = 1 << 15;
  Table table(world(), {.rows = 1, .dim = 1, .initial_range = 0.0F}, {.rate = 1, .epsilon = 1e9F});
  const float largest = std::nextafter(2.0F, 0.0F);
  table.update(table.plan(to_space(Ids(each))), to_space(Floats(each, largest), 1));
  const double sum = 2.0 * each * world().size();
  EXPECT_NEAR(all_rows(table).at(0), -sum / (sum + 1e9), 1e-9);
}

TEST_F(Tables, BadIdsAndGradientsFailOnAllRanksAndChangeNothing) {
  const int copies = world().size() == 4 ? 2 : 1;
  Table table = table_on(world(), copies, {.rows = 10, .dim = 100});
  const Floats before = all_rows(table);
  const bool is_last = world().rank() == world().size() - 1;
  for (const std::int64_t id : {-1, 10}) {
    EXPECT_TRUE(fails_with(Kind::input, {"id " + std::to_string(id), "position 1", "0 to 9"}, [&] {
      (void)table.plan(to_space(Ids{0, is_last ? id : 1}));
    }));
  }

  const Plan plan = table.plan(to_space(Ids{5}));
  for_each_simd([&] {
    for (const float bad : {std::nanf(""), -std::numeric_limits<float>::infinity(), 0x1p32F}) {
      for (const std::size_t column : {std::size_t{0}, std::size_t{99}}) {
        Floats gradient(100, 1);
        if (is_last) gradient[column] = bad;
        EXPECT_TRUE(fails_with(Kind::numeric, {"limit is 2^32"},
                               [&] { table.update(plan, to_space(gradient, 100)); }));
      }
    }
  });
  EXPECT_TRUE(fails_with(Kind::input, {"2 x 100; give 1 x 100"},
                         [&] { table.update(plan, to_space(Floats(is_last ? 200 : 100), 100)); }));
  const Plan pair = table.plan(to_space(Ids{1, 2}));
  const auto wide = to_space(Floats(400), 200);
  EXPECT_TRUE(fails_with(Kind::input, {"gaps between their rows"}, [&] {
    table.update(pair, Kokkos::subview(wide, Kokkos::ALL, std::pair(0, 100)));
  }));
  if (world().size() > 1) {
    table.set_rate(is_last ? 0.5F : 0.25F);
    EXPECT_TRUE(fails_with(Kind::input, {"rates from 0.25 to 0.5"},
                           [&] { table.update(plan, to_space(Floats(100, 1), 100)); }));
  }
  Table other(world(), {.rows = 10, .dim = 100}, adagrad);
  EXPECT_TRUE(fails_with(Kind::input, {"another table"}, [&] { (void)other.pull(plan); }));
  EXPECT_EQ(all_rows(table), before);
}

TEST_F(Tables, BadOptionsAreNamed) {
  const auto refuses = [](Phrases phrases, const TableOptions& options, RowwiseAdagrad optimizer) {
    return fails_with(Kind::input, phrases, [&] { Table(world(), options, optimizer); });
  };
  EXPECT_TRUE(refuses({"rows is 0"}, {.dim = 1}, adagrad));
  EXPECT_TRUE(refuses({"dim is 4097"}, {.rows = 1, .dim = 4097}, adagrad));
  EXPECT_TRUE(refuses({"epsilon is 0"}, {.rows = 1, .dim = 1}, {.epsilon = 0}));
  if (world().size() == 1) return;
  EXPECT_TRUE(refuses({"rows 2", "rows 1"}, {.rows = 1 + world().rank(), .dim = 1}, adagrad));
}

TEST_F(Tables, ResumeFromACheckpointOnAnyOtherMesh) {
  const SharedFolder folder;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    Dice dice(seed + 200);
    const TableOptions options = random_options(dice);
    const std::vector<Step> steps{{dice, options}, {dice, options}};
    const Floats expected = trained(alone, 1, options, steps);
    for (const bool is_first_half : {true, false}) {
      const int size = 1 + dice.below(world().size());
      const int copies = dice.below(2) == 0 && size % 2 == 0 ? 2 : 1;
      on_first_ranks(size, [&](const Communicator& ranks) {
        Table table = table_on(ranks, copies, options);
        State state{{"table", table}};
        if (is_first_half) {
          steps.front().apply(table, ranks, seed);
          return save_checkpoint(ranks, folder / "c", state);
        }
        load_checkpoint(ranks, folder / "c", state);
        steps.back().apply(table, ranks, seed);
        EXPECT_TRUE(all_rows(table) == expected) << "seed " << seed;
      });
    }
  }
}

TEST_F(Tables, AreStoredInGlobalRowOrderThroughSmallSlabs) {
  const SharedFolder folder;
  constexpr std::int64_t rows = 53;
  const std::int64_t size = world().size();
  const auto shard = std::make_shared<detail::Shard>(
      detail::Shard{world(), std::nullopt, Space(), {rows, size}, 1});
  Floats mine;
  for (std::int64_t row = world().rank(); row < rows; row += size)
    mine.push_back(static_cast<float>(row));
  const auto state_of = [&](const Vector<float>& values, std::int64_t slab_bytes) {
    State state;
    detail::contents_of(state).tensors.push_back(
        detail::as_row_block("t", shard, values, {}, slab_bytes));
    return state;
  };
  save_checkpoint(world(), folder / "c", state_of(to_space(mine), 20));

  Floats whole(rows);
  State plain;
  plain.add("t", ShardedTensor::from_rank_offsets(whole, {}));
  load_checkpoint(world(), folder / "c", plain);
  Floats counting(rows);
  std::iota(counting.begin(), counting.end(), 0.0F);
  EXPECT_EQ(whole, counting);

  const Vector<float> restored = to_space(Floats(mine.size()));
  State streamed = state_of(restored, 12);
  load_checkpoint(world(), folder / "c", streamed);
  EXPECT_EQ(to_host(restored), mine);
}

int allocations = 0;

TEST_F(Tables, ASteadyStepAllocatesNoViews) {
  Table table(world(), {.rows = 1000, .dim = 16}, adagrad);
  Ids values(500);
  std::iota(values.begin(), values.end(), 0);
  const auto ids = to_space(values);
  const auto step = [&] {
    const Plan plan = table.plan(ids);
    table.update(plan, table.lookup(plan));
  };
  Kokkos::Tools::Experimental::set_allocate_data_callback(
      [](Kokkos_Profiling_SpaceHandle, const char*, const void*, std::uint64_t) { ++allocations; });
  step();
  EXPECT_GT(std::exchange(allocations, 0), 0);
  step();
  Kokkos::Tools::Experimental::set_allocate_data_callback(nullptr);
  EXPECT_EQ(allocations, 0);
}

}  // namespace
}  // namespace weft::test
