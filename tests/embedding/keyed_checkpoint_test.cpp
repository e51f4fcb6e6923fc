#include "checkpoint/sample_state.hpp"
#include "embedding/plain_keyed_table.hpp"
#include "support/local_nodes.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/diff.hpp"
#include "weft/reshard/item_list.hpp"
#include "weft/reshard/reshard.hpp"

namespace weft::test {
namespace {

class KeyedCheckpoints : public Tables {
 protected:
  /// Of the keys for these numbers, with gradients that tell them apart.
  static void sight(Table& table, const Communicator& ranks, std::int64_t begin, std::int64_t end) {
    Numbers keys;
    Floats gradients;
    for (std::int64_t number = begin + ranks.rank(); number < end; number += ranks.size()) {
      keys.push_back(key_for(number));
      gradients.resize(gradients.size() + static_cast<std::size_t>(table.dim()),
                       static_cast<float>(number));
    }
    table.update(table.plan(to_space(keys)), to_space(gradients, table.dim()));
  }

  static std::string index_of(const fs::path& checkpoint) {
    std::string bytes;
    for (const std::string& name : names_in(checkpoint)) {
      if (name.starts_with("index-")) bytes += read_file(checkpoint / name);
    }
    return bytes;
  }

  [[nodiscard]] static bool are_equal(const fs::path& one, const fs::path& other) {
    return diff_checkpoints(world(), one, other).empty();
  }
};

TEST_F(KeyedCheckpoints, ResumeOnAnyRanksToTheBytesOfAnUnbrokenRun) {
  const std::int64_t usual_slab = std::exchange(detail::slab_bytes(), 700);
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed + 800);
    const KeyedTableOptions options = random_keyed_options(dice);
    const std::vector<Step> steps = random_keyed_steps(dice, options.dim, 120, 6);
    const auto run = [&](int count, std::size_t begin, std::size_t end, const char* name) {
      on_first_ranks(count, [&](const Communicator& ranks) {
        Dice own(seed + begin);
        KeyedTable table = keyed_table_on(ranks, own, options, optimizers.at(seed));
        State state{{"t", table}};
        if (begin > 0) load_checkpoint(ranks, folder / name, state);
        for (std::size_t at = begin; at < end; ++at) take(steps[at], table, ranks, own);
        save_checkpoint(ranks, folder / name, state);
      });
    };
    run(1, 0, 6, "unbroken");
    run(world().size(), 0, 2, "resumed");
    run(1 + dice.below(world().size()), 2, 4, "resumed");
    run(world().size(), 4, 6, "resumed");
    EXPECT_TRUE(are_equal(folder / "unbroken", folder / "resumed"));
  }
  detail::slab_bytes() = usual_slab;
}

TEST_F(KeyedCheckpoints, HaveIncrementsThatInsertAndRemoveRowsInEitherTier) {
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed + 900);
    const FineGrain grain(dice);
    detail::granularity().share_bytes = 8192;  // or a diff would make a thousand loads
    detail::granularity().chunk_bytes = 2048;
    const LocalNodes nodes;
    const KeyedTableOptions options{.dim = 25, .admit_after = 2, .capacity = 400};
    const Optimizer& optimizer = optimizers.at(std::array<std::size_t, 3>{0, 1, 5}.at(seed));
    const CheckpointsOptions tier{.flush_every = 2, .parity = seed == 1, .incremental = true};
    Floats expected;
    nodes.crash({0, 1, 2, 3}, tier, [&](Checkpoints& series, const Communicator& ranks) {
      KeyedTable table = keyed_table_on(ranks, dice, options, optimizer);
      const State state{{"t", table}};
      for (int round = 0; round < 2; ++round) sight(table, ranks, 0, 390);
      sight(table, ranks, 390, 500);
      series.save(0, state);
      // Rows change; rows are inserted; some are removed too; and a removed one comes back.
      for (std::int64_t step = 0;
           const auto& [begin, end] :
           {std::pair(3, 9), std::pair(388, 396), std::pair(396, 420), std::pair(9, 40)}) {
        for (int round = 0; round < 2; ++round) sight(table, ranks, begin, end);
        series.start_save(++step, state);
      }
      series.wait();
      save_checkpoint(ranks, folder / "full", state);
      expected = rows_of_keys_below(table, 500);
    });
    if (world().size() > 1) nodes.lose(1);
    const std::vector<int> others = world().size() < 3 ? std::vector{0} : std::vector{3, 0, 2};
    nodes.run(others, tier, [&](Checkpoints& series, const Communicator& ranks) {
      KeyedTable table(ranks, options, optimizer);
      State state{{"t", table}};
      EXPECT_EQ(series.restore_latest(state), 4);
      EXPECT_TRUE(rows_of_keys_below(table, 500) == expected);
    });
    const fs::path last = nodes.shared() / "step-4";
    const CheckpointReader reader(world(), last);
    EXPECT_EQ(reader.earlier_links().size(), 4);
    EXPECT_TRUE(reader.verify().empty() && are_equal(last, folder / "full"));
    EXPECT_TRUE(mentions(index_of(nodes.shared() / "step-3"),
                         {"t.weight/removed_rows", "t.weight/inserted_rows"}));
  }
}

TEST_F(KeyedCheckpoints, HaveLongChainsWhoseRowsComeAndGoAtRandom) {
  Dice dice(31);
  const FineGrain grain(dice);
  detail::granularity().share_bytes = 8192;
  const KeyedTableOptions options{.dim = 25, .capacity = 600};
  KeyedTable table = keyed_table_on(world(), dice, options, Sgd{1});
  KeyedTable loaded = keyed_table_on(world(), dice, options, Sgd{1});
  const State state{{"t", table}};
  State wanted{{"t", loaded}};
  Checkpoints series(world(), folder / "run", {.incremental = true});
  sight(table, world(), 0, 590);
  for (int step = 0; step <= 9; ++step) {
    const std::int64_t first = dice.below(2) == 0 ? dice.below(590) : 560 + dice.below(100);
    sight(table, world(), first, first + dice.below(40));
    series.save(step, state);
    if (step % 3 != 0) continue;
    load_checkpoint(world(), series.path_of(step), wanted);
    EXPECT_TRUE(rows_of_keys_below(loaded, 700) == rows_of_keys_below(table, 700)) << step;
  }
  EXPECT_EQ(CheckpointReader(world(), series.path_of(9)).earlier_links().size(), 9);
}

TEST_F(KeyedCheckpoints, HaveIncrementsThatOnlyRemoveAndMissNoLoad) {
  KeyedTable table(world(), {.dim = 16, .expire_after = 3}, Sgd{1});
  State state{{"t", table}};
  Checkpoints series(world(), folder / "run", {.keep_last = 0, .incremental = true});
  std::int64_t step = 0;
  const auto save = [&] {
    series.save(++step, state);
    save_checkpoint(world(), folder / "full", state);
    EXPECT_TRUE(are_equal(series.path_of(step), folder / "full")) << step;
    return index_of(series.path_of(step));
  };
  save();
  for (const std::int64_t begin : {0, 20, 20}) sight(table, world(), begin, 200);
  save();
  table.step();
  const std::string index = save();
  EXPECT_TRUE(mentions(index, {"t.keys/removed_rows"}) && !mentions(index, {"changed_values"}));
  load_checkpoint(world(), series.path_of(2), state);
  EXPECT_FALSE(mentions(save(), {"_rows"}));
  for (int round = 0; round < 3; ++round) table.step();
  save();
  EXPECT_EQ(table.count_keys().rows, 0);
}

TEST_F(KeyedCheckpoints, PassTheirRowsToAndFromAnItemList) {
  Dice dice(1);
  KeyedTable table = keyed_table_on(world(), dice, {.dim = 3}, Adagrad{1});
  sight(table, world(), 0, 90);
  ItemList rows(world(), {.columns = {{"weight", ElementType::f32, {3}}}});
  State listed{{"t", rows}};
  reshard(world(), {{"t", table}}, listed);
  const Plan plan = table.plan(rows.keys());
  EXPECT_EQ(to_host(table.lookup(plan)), to_host(rows.matrix<float>("weight")));
  EXPECT_EQ(world().all_reduce(rows.size(), Reduction::sum), 90);

  save_checkpoint(world(), folder / "rows", listed);
  KeyedTable imported =
      keyed_table_on(world(), dice, {.dim = 3}, Adagrad{.rate = 1, .initial_sum = 3});
  State state{{"t", imported}};
  load_checkpoint(world(), folder / "rows", state, {.not_in_checkpoint = Strictness::ignore});
  const Floats before = rows_of_keys_below(imported, 100);
  EXPECT_EQ(before, rows_of_keys_below(table, 100));
  sight(imported, world(), 1, 2);
  sight(imported, world(), 90, 300);  // into the rows that went to other ranks
  const Floats after = rows_of_keys_below(imported, 90);
  EXPECT_EQ(after[3], before[3] - 0.5F);
  EXPECT_TRUE(std::equal(after.begin() + 6, after.end(), before.begin() + 6));
  EXPECT_EQ(imported.count_keys().rows, 300);
}

TEST_F(KeyedCheckpoints, RefuseWhatDoesNotFitAndKeepTheirKeys) {
  KeyedTable table(world(), {.dim = 2}, Sgd{1});
  State state{{"t", table}};
  sight(table, world(), 0, 5);
  KeyedTable wider(world(), {.dim = 3}, Sgd{1});
  save_checkpoint(world(), folder / "wider", {{"t", wider}});
  EXPECT_TRUE(fails_with(Kind::input, {"'t.weight' is"},
                         [&] { load_checkpoint(world(), folder / "wider", state); }));
  std::vector<std::uint64_t> twins{77, 77};
  save_checkpoint(
      world(), folder / "twins",
      {{"t.keys", ShardedTensor::at_offset(twins, {2}, {0}, {.replica_id = world().rank()})}});
  EXPECT_TRUE(fails_with(Kind::input, {"'t'", "the key 77 is stored twice"}, [&] {
    load_checkpoint(world(), folder / "twins", state, {.not_in_checkpoint = Strictness::ignore});
  }));
  EXPECT_EQ(table.count_keys().rows, 5);
  table.accumulate(table.plan(to_space(Numbers{1})), to_space(Floats(2), 2));
  EXPECT_TRUE(fails_with(Kind::input, {"call step first"},
                         [&] { save_checkpoint(world(), folder / "open", state); }));
}

}  // namespace
}  // namespace weft::test
