#pragma once

#include <numeric>

#include "embedding/plain_table.hpp"
#include "embedding/sharing.hpp"
#include "support/views.hpp"
#include "weft/embedding/table.hpp"

// Seeded tables and steps, for the tables' property tests.
namespace weft::test {

using Floats = std::vector<float>;

inline constexpr RowwiseAdagrad adagrad{.rate = 0.1F, .epsilon = 1e-30F};

inline constexpr std::array<Optimizer, 10> optimizers{
    Sgd{0.01F},
    adagrad,
    Adagrad{.rate = 0.1F, .epsilon = 0.05F, .rate_decay = 0.5F},
    Adagrad{.rate = 0.1F, .epsilon = 0.05F, .average = true, .epsilon_under_root = true},
    Adam{.rate = 0.1F, .epsilon = 0.05F},
    Adam{.rate = 0.1F, .beta2 = 0.99, .epsilon = 0.05F, .average = true, .count_by_row = true},
    Sgd{.rate = 0.01F, .weight_decay = 2},
    Adagrad{.rate = 0.1F, .epsilon = 0.05F, .weight_decay = 0.5F},
    RowwiseAdagrad{.rate = 0.1F, .epsilon = 0.05F, .weight_decay = 0.5F},
    Adam{.rate = 0.1F, .epsilon = 0.05F, .weight_decay = 0.5F}};

inline Vector<std::int64_t> ids_below(std::int64_t count) {
  Numbers ids(static_cast<std::size_t>(count));
  std::iota(ids.begin(), ids.end(), 0);
  return to_space(ids);
}

inline Floats all_rows(Table& table) {
  const Plan plan = table.plan(ids_below(table.rows()));
  return to_host(table.lookup(plan));
}

inline void expect_near(const Floats& actual, const std::vector<double>& expected,
                        double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t at = 0; at < actual.size(); ++at)
    ASSERT_NEAR(actual[at], expected[at], tolerance) << at;
}

/// One lookup of a step, over all ranks: of plain ids, or of bags. Low ids are frequent.
struct Lookup {
  struct Bag {
    Numbers ids;
    Floats weights;
    Floats gradient;
  };

  Lookup(Dice& dice, const TableOptions& shape, float scale)
      : is_pooled(dice.below(2) == 0),
        is_weighted(is_pooled && dice.below(2) == 0),
        pooling(is_pooled && dice.below(2) == 0 ? Pooling::mean : Pooling::sum),
        bags(dice.below(dice.below(4) == 0 ? std::size_t{300} : 60)) {
    for (Bag& bag : bags) {
      for (int count = is_pooled ? dice.below(6) : 1; count > 0; --count) {
        bag.ids.push_back(dice.below(1 + dice.below(shape.rows)));
        bag.weights.push_back(is_weighted ? dice.signed_unit() : 1);
      }
      while (std::ssize(bag.gradient) < shape.dim)
        bag.gradient.push_back(scale * dice.signed_unit());
    }
  }

  [[nodiscard]] double factor(const Bag& bag, std::size_t at) const {
    return bag.weights[at] / (pooling == Pooling::mean ? static_cast<double>(bag.ids.size()) : 1);
  }

  bool is_pooled;
  bool is_weighted;
  Pooling pooling;
  std::vector<Bag> bags;
};

/// A rank's part of a Lookup. The bags are dealt out at random, so that some ranks may get none.
struct Share {
  Share(const Lookup& lookup, Table& table, const Communicator& ranks, Dice& dice) {
    const int active_ranks = 1 + dice.below(ranks.size());
    Numbers ids;
    Numbers offsets{0};
    Floats weights;
    Floats rows;
    for (const Lookup::Bag& bag : lookup.bags) {
      if (ranks.size() - 1 - dice.below(active_ranks) != ranks.rank()) continue;
      own.push_back(&bag);
      ids.insert(ids.end(), bag.ids.begin(), bag.ids.end());
      offsets.push_back(std::ssize(ids));
      weights.insert(weights.end(), bag.weights.begin(), bag.weights.end());
      rows.insert(rows.end(), bag.gradient.begin(), bag.gradient.end());
    }
    plan = table.plan(to_space(ids));
    bags = {to_space(offsets), lookup.pooling, to_space(lookup.is_weighted ? weights : Floats())};
    gradients = to_space(rows, table.dim());
  }

  std::vector<const Lookup::Bag*> own;
  std::optional<Plan> plan;
  Bags bags;
  Matrix<float> gradients;
};

using Step = std::vector<Lookup>;

inline std::vector<Step> random_steps(Dice& dice, const TableOptions& options,
                                      const Floats& scales) {
  std::vector<Step> steps;
  for (const float scale : scales) {
    Step& step = steps.emplace_back();
    for (int count = std::array{0, 1, 1, 1, 2, 3}.at(dice.below(6U)); count > 0; --count)
      step.emplace_back(dice, options, scale);
  }
  return steps;
}

inline void take(const Step& step, Table& table, const Communicator& ranks, Dice& dice) {
  for (const Lookup& lookup : step) {
    const Share share(lookup, table, ranks, dice);
    lookup.is_pooled ? table.accumulate(*share.plan, share.bags, share.gradients)
                     : table.accumulate(*share.plan, share.gradients);
  }
  table.step();
}

inline void take(const Step& step, PlainTable& table) {
  for (const Lookup& lookup : step) {
    for (const Lookup::Bag& bag : lookup.bags) {
      for (std::size_t at = 0; at < bag.ids.size(); ++at)
        table.add(bag.ids[at], bag.gradient.data(), lookup.factor(bag, at));
    }
  }
  table.step();
}

inline TableOptions random_options(Dice& dice) {
  const std::vector<int> dims{1, 3, 8, 16, 20, 47, 128, 150};
  return {.rows = 1 + dice.below(dice.below(2) == 0 ? 4 : 100),
          .dim = dims[dice.below(dims.size())],
          .seed = dice.below(std::uint64_t{1000}),
          .precision = static_cast<Precision>(dice.below(3))};
}

/// With random replicas and a random partition.
inline Table table_on(const Communicator& ranks, Dice& dice, TableOptions options,
                      const Optimizer& optimizer) {
  int copies = 1 + dice.below(ranks.size());
  while (ranks.size() % copies != 0) --copies;
  const Mesh mesh(ranks, {{"dp", copies}, {"ep", rest}});
  std::int64_t rows = options.rows;
  for (const TableOptions::Member& member : options.members) rows += member.rows;
  options.replicas = mesh["dp"];
  options.partition = random_partition(dice, rows, mesh["ep"].size());
  return {mesh["ep"], options, optimizer};
}

inline Floats trained(const Communicator& ranks, Dice dice, const TableOptions& options,
                      const Optimizer& optimizer, const std::vector<Step>& steps) {
  Table table = table_on(ranks, dice, options, optimizer);
  for (const Step& step : steps) take(step, table, ranks, dice);
  return all_rows(table);
}

class Tables : public ::testing::Test {
 protected:
  const Communicator alone = world().split(world().rank(), 0, "alone");
  const bool is_last = world().rank() == world().size() - 1;
  const SharedFolder folder;
};

}  // namespace weft::test
