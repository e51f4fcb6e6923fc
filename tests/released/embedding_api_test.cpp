#include <weft/embedding/exchange.hpp>
#include <weft/embedding/keyed_table.hpp>
#include <weft/embedding/table.hpp>
#include <weft/reshard/item_list.hpp>
#include <weft/reshard/reshard.hpp>

#include "support/ranks.hpp"
#include "support/views.hpp"

namespace weft::test {
namespace {

using Longs = std::vector<std::int64_t>;
using Floats = std::vector<float>;

float sum_in_place(const PulledRows& rows, const weft::Ids& ids) {
  float total = 0;
  Kokkos::parallel_reduce(
      "sum", Range(0, ids.size()),
      KOKKOS_LAMBDA(std::int64_t at, float& sum) {
        sum += rows[at][0] * static_cast<float>(ids[at]);
      },
      total);
  return total;
}

void add_rows_to_themselves(const StepRows& rows) {
  Kokkos::parallel_for(
      "add", Range(0, 1), KOKKOS_LAMBDA(std::int64_t at) {
        Columns<float, 4> gradient = Columns<float, 4>::load(rows[at]);
        gradient[0] = gradient.values[1] + 1;
        Columns<float, 4> copy{};
        gradient.store(copy.values);
        rows.add(at, 0, copy);
        rows.tally(max_tallies - 1, 3);
      });
}

TEST(ReleasedEmbedding, FusedSteps) {
  Table table(world().split(world().rank(), 0, "alone"),
              {.rows = 1, .dim = 4, .initial_range = 0, .precision = Precision::wide}, Sgd{1});
  const auto ids = to_space(Longs{0, -1});
  const StepOptions options{.gradient_bound = 1, .padding = -1};
  add_rows_to_themselves(table.begin_step(ids, options));
  std::array<std::int64_t, max_tallies> tallies{};
  table.end_step(tallies);
  EXPECT_EQ(tallies.back(), 3);
  const Floats gradient{0, 5, 0, 0};
  StepRows rows;
  rows = table.begin_step({weft::Ids(ids)}, options);
  if (space_is_host) rows.add_rows(0, 1, gradient.data(), 4);
  table.end_step();
  const std::array<weft::Ids, 1> lists{ids};
  rows = table.begin_step(std::span<const weft::Ids>(lists), options);
  table.end_step();
  EXPECT_EQ(to_host(table.local_weights()), (Floats{-1, space_is_host ? -1.0F : 0, 0, 0}));
}

TEST(ReleasedEmbedding, Partitions) {
  const Partition partition = Partition::by_range({0, 2, 5});
  EXPECT_TRUE(partition.rows() == 5 && partition.parts() == 2 && partition.owner(3) == 1);
  EXPECT_EQ(partition.to_global(partition.to_local(3), 1), 3);
  EXPECT_EQ(partition.owned_before(5, 1), partition.local_size(1));
  const Permutation permutation = partition.permutation(Space(), to_space(Longs{4, 0}));
  EXPECT_EQ(to_host(permutation.order), (std::vector{1, 0}));
  EXPECT_EQ(permutation.counts, (Longs{1, 1}));
  EXPECT_NE(partition.to_string(), Partition::by_remainder(5, 2).to_string());
}

TEST(ReleasedEmbedding, Exchanges) {
  Exchange exchange(world().split(world().rank(), 0, "alone"), Partition::by_remainder(2, 1),
                    Space());
  const auto ids = to_space(Longs{1, 0});
  const auto shard = to_space(Floats{5, 6}, 1);
  const auto rows = exchange.pull(ids, shard);
  const auto [arrived, values] = exchange.push(ids, rows);
  EXPECT_EQ(to_host(arrived), (Longs{1, 0}));
  EXPECT_EQ(to_host(values), (Floats{6, 5}));

  const Plan plan = exchange.plan(
      ids, ExchangePlanOptions{.for_pulls = true, .for_pushes = true, .space = Space()});
  const Pushed<Vector<const std::int64_t>, Matrix<float>> pushed{
      .ids = exchange.pushed_ids(plan), .values = Matrix<float>("in", 2, 1)};
  exchange.pull(plan, shard, rows);
  exchange.push(plan, rows, pushed.values);
  EXPECT_EQ(to_host(pushed.values), (Floats{6, 5}));
  EXPECT_EQ(plan.size(), plan.arrivals());
}

TEST(ReleasedEmbedding, Tables) {
  const Communicator alone = world().split(world().rank(), 0, "alone");
  const TableOptions options{.rows = 0,
                             .dim = 1,
                             .members = {TableOptions::Member{.name = "a", .rows = 2}, {"b", 1}},
                             .partition = Partition::by_remainder(3, 1),
                             .replicas = alone,
                             .initial_range = 0,
                             .seed = 1,
                             .precision = Precision::by_step,
                             .wire = ElementType::f32,
                             .allow_growth = true};
  Table table(alone, options, Sgd{.rate = 2}, Space());
  EXPECT_EQ(table.rows() * table.dim(), table.partition().rows());
  table.set_rate(1);
  const auto one = to_space(Longs{1});
  const auto zero = to_space(Longs{0});
  const Plan plan = table.plan({one, zero}, PlanOptions{.space = Space()});
  const Bags bags{
      .offsets = to_space(Longs{0, 2}), .pooling = Pooling::sum, .weights = to_space(Floats{1, 2})};
  const auto of_ids = to_space(Floats{-1, -1}, 1);
  const auto of_bags = to_space(Floats{-1}, bags.size());
  table.update(plan, of_ids);
  table.update(plan, bags, of_bags);
  table.accumulate(plan, of_ids);
  table.accumulate(plan, bags, of_bags);
  table.step();
  EXPECT_EQ(to_host(table.local_weights()), (Floats{0, 4, 6}));
  EXPECT_EQ(to_host(table.lookup(plan)), (Floats{4, 6}));
  EXPECT_EQ(to_host(table.pool(plan, bags)), Floats{16});
  EXPECT_EQ(to_host(table.pool(plan, {bags.offsets, Pooling::mean})), Floats{5});
  EXPECT_EQ(to_host(table.weight_gradients(plan, bags, of_bags)), (Floats{-4, -6}));
  table.lookup(plan, of_ids);
  EXPECT_EQ(to_host(of_ids), (Floats{4, 6}));
  const auto of_weights = to_space(Floats(2));
  table.weight_gradients(plan, bags, of_bags, of_weights);
  EXPECT_EQ(to_host(of_weights), (Floats{-4, -6}));
  table.pool(plan, bags, of_bags);
  EXPECT_EQ(to_host(of_bags), Floats{16});
  EXPECT_THROW(table.lookup(plan, of_bags), Error);
  EXPECT_EQ(sum_in_place(table.lookup_in_place(plan), one), 4);
  const std::array<weft::Ids, 2> lists{one, zero};
  EXPECT_EQ(table.plan(std::span<const weft::Ids>(lists)).size(), 2);
  State state;
  table.describe(state, "table");
}

TEST(ReleasedEmbedding, KeyedTablesAndListsOfItems) {
  const Communicator alone = world().split(world().rank(), 0, "alone");
  const KeyedTableOptions options{.dim = 1,
                                  .replicas = alone,
                                  .initial_range = 0,
                                  .seed = 1,
                                  .precision = Precision::by_row,
                                  .wire = ElementType::f32,
                                  .admit_after = 2,
                                  .expire_after = 5,
                                  .capacity = 9,
                                  .expected_rows = 4};
  KeyedTable keyed(alone, options, Sgd{.rate = 2}, Space());
  Table& table = keyed;
  table.update(keyed.plan(to_space(std::vector{7U, 7U, 8U})), to_space(Floats{1, 1, 1}, 1));
  const KeyCounts counts = keyed.count_keys();
  EXPECT_TRUE(counts.rows == 1 && counts.waiting == 1);

  const ItemListOptions::Column weight{.name = "weight", .type = ElementType::f32, .shape = {1}};
  ItemList items(alone,
                 {.columns = {weight}, .placement = [](const ItemList&, const Vector<int>&) {}},
                 Space());
  State state;
  items.describe(state, "table");
  reshard(alone, {{"table", keyed}}, state);
  items.resize(items.size() + 1);
  items.migrate();
  EXPECT_EQ(to_host(items.keys()), (std::vector<std::uint64_t>{0, 7}));
  items.migrate(to_space(std::vector{-1, 0}));
  EXPECT_EQ(to_host(items.column<float>("weight")), Floats{-4});
  EXPECT_EQ(to_host(items.matrix<float>("weight")), Floats{-4});
  EXPECT_EQ(items.tensor_data("weight").shape, (Shape{1, 1}));
}

TEST(ReleasedEmbedding, AViewOfTheWeightsMayOutliveKokkos) {
  static const Matrix<float> weights =
      Table(world(), {.rows = 8, .dim = 2}, Sgd{1}).local_weights();
  EXPECT_EQ(weights.extent(1), 2);  // and the program ends well
}

}  // namespace
}  // namespace weft::test
