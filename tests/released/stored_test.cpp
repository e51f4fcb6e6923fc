#include <weft/checkpoint/checkpoint.hpp>
#include <weft/checkpoint/diff.hpp>
#include <weft/core/random.hpp>
#include <weft/data/loader.hpp>
#include <weft/data/record_loader.hpp>
#include <weft/dense/sharded_optimizer.hpp>
#include <weft/embedding/keyed_table.hpp>
#include <weft/embedding/table.hpp>
#include <weft/reshard/item_list.hpp>

#include "support/local_nodes.hpp"
#include "support/views.hpp"
#include "weft/core/detail/encoding/checksum.hpp"

namespace weft::test {
namespace {

constexpr std::array<Optimizer, 6> optimizers{Sgd{.rate = 0.1F},
                                              Adagrad{},
                                              Adagrad{.rate = 0.1F,
                                                      .epsilon = 1e-6F,
                                                      .rate_decay = 0.1F,
                                                      .initial_sum = 1,
                                                      .average = true,
                                                      .epsilon_under_root = true},
                                              RowwiseAdagrad{.rate = 0.1F, .epsilon = 1e-6F},
                                              Adam{},
                                              Adam{.rate = 0.1F,
                                                   .beta1 = 0.8,
                                                   .beta2 = 0.9,
                                                   .epsilon = 1e-6F,
                                                   .average = true,
                                                   .count_by_row = true}};

/// A table for each optimizer, fed by a mix. On one rank it also has a loader in lit-gpt's order.
struct Job {
  explicit Job(const Communicator& ranks)
      : loader(ranks, Mix{{tokens, 0.75}, {tokens.slice(1, 8), 0.25}},
               {.block_size = 2, .global_batch = 3, .steps = 20}) {
    for (const Optimizer& optimizer : optimizers) {
      tables.emplace_back(
          ranks,
          TableOptions{.rows = tokens.id_count().value(), .dim = 3, .precision = Precision::by_row},
          optimizer);
      state.add("table" + std::to_string(tables.size()), tables.back());
    }
    state.add("loader", loader);
    if (ranks.size() > 1) return;
    state.add("litgpt", litgpt.emplace(Loader::in_litgpt_order(ranks, {{tokens}},
                                                               {.block_size = 2, .wrap = true})));
  }

  void take_steps(int count) {
    for (; count > 0; --count) {
      const Batch batch = loader.next().value();
      for (Table& table : tables) {
        const Plan plan = table.plan(batch.ids());
        table.update(plan, table.lookup(plan));
      }
      if (litgpt) litgpt->next();
    }
  }

  Tokens tokens = open_tokens(stored("data/data/v1"));
  Loader loader;
  std::optional<Loader> litgpt;
  std::vector<Table> tables;
  State state;
};

// The sample is what a Job on one rank saved after 5 steps.
TEST(Released, StoredTablesAndLoadersGoOnAsIfUnbroken) {
  const SharedFolder folder;
  Job unbroken(world());
  unbroken.take_steps(10);
  save_checkpoint(world(), folder / "unbroken", unbroken.state);

  Job resumed(world());
  load_checkpoint(world(), stored("released/data/library-v1"), resumed.state);
  EXPECT_EQ(resumed.loader.step(), 5);
  resumed.take_steps(5);
  save_checkpoint(world(), folder / "resumed", resumed.state);
  EXPECT_TRUE(diff_checkpoints(world(), folder / "unbroken", folder / "resumed").empty());
}

TEST(Released, AStoredLoaderTakesAStageASourceAndASkip) {
  const Tokens tokens = open_tokens(stored("data/data/v1"));
  const Mix mix{{tokens, 0.75}, {tokens.slice(1, 8), 0.25}};
  const LoaderOptions options{.block_size = 2,
                              .global_batch = 3,
                              .steps = 20,
                              .stages = {{5, {{tokens.slice(2, 6)}, {tokens}}}},
                              .skip = {{5, 2}}};
  Loader loader(world(), mix, options);
  State state{{"loader", loader}};
  load_checkpoint(world(), stored("released/data/library-v1"), state);
  EXPECT_TRUE(loader.step() == 5 && loader.next() && loader.step() == 8);
}

/// Each step changes one row.
struct SparseJob {
  explicit SparseJob(const Communicator& ranks)
      : table(ranks, {.rows = 60, .dim = 2}, Adagrad{}), is_first(ranks.rank() == 0) {}

  void take_step(std::int64_t step) {
    const Plan plan = table.plan(to_space(std::vector<std::int64_t>(is_first ? 1 : 0, 19 * step)));
    table.update(plan, table.lookup(plan));
  }

  Table table;
  bool is_first;
  State state{{"table", table}};
};

// The sample is what is left of a SparseJob on three nodes, with parity: the shared folder, which
// has steps 1 and 2, and what two nodes had of step 3, whose data was on the third.
TEST(Released, StoredIncrementsAndLocalCheckpointsAreRestored) {
  const LocalNodes nodes;
  tamper([&] {
    fs::create_directories(nodes.local(0));
    fs::copy(stored("released/data/tiers-v1/shared"), nodes.shared(), fs::copy_options::recursive);
    fs::copy(stored("released/data/tiers-v1/local"),
             nodes.local(0) / ("weft-" + detail::checksum(fs::canonical(nodes.shared()).string())),
             fs::copy_options::recursive);
  });
  SparseJob unbroken(world());
  for (const int step : {1, 2, 3}) unbroken.take_step(step);
  save_checkpoint(world(), nodes.root() / "unbroken", unbroken.state);
  nodes.run({0, 1, 2, 3}, {}, [&](Checkpoints& checkpoints, const Communicator& ranks) {
    SparseJob resumed(ranks);
    EXPECT_EQ(checkpoints.restore_latest(resumed.state), 3);
    save_checkpoint(ranks, nodes.root() / "resumed", resumed.state);
  });
  EXPECT_TRUE(
      diff_checkpoints(world(), nodes.root() / "unbroken", nodes.root() / "resumed").empty());
}

/// Its first step names 40 keys twice, and each later one a few that are new.
struct KeyedJob {
  explicit KeyedJob(const Communicator& ranks)
      : table(ranks, {.dim = 8, .seed = 3, .admit_after = 2, .capacity = 40}, Adagrad{}),
        items(ranks, {.columns = {{"mass", ElementType::f64}}}),
        is_first(ranks.rank() == 0) {}

  void take_step(std::int64_t step) {
    std::vector<std::int64_t> keys{-step, 100 * step, 100 * step, 1 - step};
    for (int at = 0; step == 1 && at < 78; ++at) keys.push_back(at / 2);
    keys.resize(is_first ? keys.size() : 0);
    const Plan plan = table.plan(to_space(keys));
    table.update(plan, table.lookup(plan));
    if (!is_first) return;
    items.resize(items.size() + 1);
    Kokkos::deep_copy(Kokkos::subview(items.keys(), items.size() - 1),
                      static_cast<std::uint64_t>(-step));
    Kokkos::deep_copy(Kokkos::subview(items.column<double>("mass"), items.size() - 1),
                      0.5 * static_cast<double>(step));
  }

  KeyedTable table;
  ItemList items;
  bool is_first;
  State state{{"table", table}, {"items", items}};
};

// The sample is what a KeyedJob on two ranks saved after steps 1 and 2.
TEST(Released, StoredKeyedTablesAndListsGoOnAsIfUnbroken) {
  const SharedFolder folder;
  KeyedJob unbroken(world());
  for (const int step : {1, 2, 3, 4, 5}) unbroken.take_step(step);
  save_checkpoint(world(), folder / "unbroken", unbroken.state);
  KeyedJob resumed(world());
  load_checkpoint(world(), stored("released/data/keys-v1/step-2"), resumed.state);
  for (const int step : {3, 4, 5}) resumed.take_step(step);
  save_checkpoint(world(), folder / "resumed", resumed.state);
  EXPECT_TRUE(diff_checkpoints(world(), folder / "unbroken", folder / "resumed").empty());
}

/// Dense weights whose gradients are a hash of what two loaders serve, and so pin their orders.
struct DenseJob {
  explicit DenseJob(const Communicator& ranks)
      : records(ranks, open_records(ranks, stored("data/data/records-v1")),
                {.global_batch = 2, .steps = 12, .seed = 5, .shuffle_block = 2, .microbatches = 2}),
        rows(ranks, tokens,
             {.block_size = 2,
              .global_batch = 2,
              .steps = 13,
              .microbatches = 2,
              .stages = {{2, {{tokens.slice(2, 6)}, {tokens}}}},
              .skip = {{3, 1}}}),
        optimizer(ranks, {{"first", weights}, {"second", others, 1}},
                  {AdamW{.rate = 0.1}, MomentumSgd{.rate = 0.1}},
                  {.sum = {.microbatches = 2}, .max_norm = 1.0}) {}

  void take_steps(int count) {
    for (; count > 0 && records.next() && rows.next(); --count) {
      for (const std::int64_t microbatch : optimizer.microbatches()) {
        const Random random(
            to_host(records.microbatch(microbatch).column<std::uint64_t>("user"))[0] +
            to_host(rows.microbatch(microbatch).ids())[0]);
        const Vector<float> gradient = to_space(std::vector{random.uniform(0), random.uniform(1)});
        for (const std::size_t parameter : {0, 1}) optimizer.add(microbatch, parameter, gradient);
      }
      optimizer.step();
    }
  }

  Tokens tokens = open_tokens(stored("data/data/v1"));
  Vector<float> weights{"weights", 2};
  Vector<float> others{"others", 2};
  RecordLoader records;
  Loader rows;
  ShardedOptimizer optimizer;
  State state{{"records", records},
              {"rows", rows},
              {"model", optimizer.parameters()},
              {"optimizer", optimizer}};
};

// The samples are what a DenseJob on two ranks saved after 5 steps, and after all 12.
TEST(Released, StoredRecordLoadersStagesAndOptimizersGoOnToTheStoredBytes) {
  const SharedFolder folder;
  DenseJob resumed(world());
  load_checkpoint(world(), stored("released/data/dense-v1/step-5"), resumed.state);
  resumed.take_steps(7);
  save_checkpoint(world(), folder / "resumed", resumed.state);
  EXPECT_TRUE(
      diff_checkpoints(world(), stored("released/data/dense-v1/step-12"), folder / "resumed")
          .empty());
}

}  // namespace
}  // namespace weft::test
