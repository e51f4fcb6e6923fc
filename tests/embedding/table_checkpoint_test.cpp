#include "embedding/random_steps.hpp"
#include "support/messages.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/series.hpp"

namespace weft::test {
namespace {

TEST_F(Tables, ResumeFromACheckpointOnAnyOtherMeshAndPartition) {
  const std::int64_t usual_slab = std::exchange(detail::slab_bytes(), 700);
  for (std::uint64_t seed = 0; seed < 18; ++seed) {
    Dice dice(seed + 200);
    const Optimizer& optimizer = optimizers[seed % optimizers.size()];
    const TableOptions options = random_options(dice);
    const std::vector<Step> steps = random_steps(dice, options, {1, 1, 1, 1});
    const Floats expected = trained(alone, dice, options, optimizer, steps);
    for (const std::size_t first : {0U, 2U}) {
      Dice own(dice.below(std::uint64_t{9999}));
      on_first_ranks(1 + dice.below(world().size()), [&](const Communicator& ranks) {
        Table table = table_on(ranks, own, options, optimizer);
        State state{{"table", table}};
        if (first > 0)
          load_checkpoint(ranks, folder / "c", state, {.not_requested = Strictness::error});
        for (const std::size_t step : {first, first + 1}) take(steps[step], table, ranks, own);
        CheckpointWriter writer(ranks);
        seed % 2 == 0 ? writer.save(folder / "c", state) : writer.start_save(folder / "c", state);
        EXPECT_TRUE(first == 0 || all_rows(table) == expected) << "seed " << seed;
      });
    }
  }
  detail::slab_bytes() = usual_slab;
}

TEST_F(Tables, SayWhenTheyResumeWithOtherSettingsOrLoseTheirRate) {
  // Only the last rank has the table, as a pipeline stage might. Returns what all ranks were told.
  const auto resume = [&](float rate, std::optional<float> later_rate) {
    const MessageLog log;
    std::optional<Table> table;
    State state;
    if (world().rank() == world().size() - 1)
      state.add("t", table.emplace(alone, TableOptions{.rows = 4, .dim = 1}, Sgd{rate}));
    const bool is_saved = is_checkpoint(folder / "c");
    if (is_saved) load_checkpoint(world(), folder / "c", state);
    if (table && later_rate) table->set_rate(*later_rate);
    if (!is_saved) save_checkpoint(world(), folder / "c", state);
    if (table) table->update(table->plan(to_space(Numbers{2})), to_space(Floats{1}, 1));
    std::string said;
    for (const std::string& text : world().gather(log.text_of(Message::Kind::warning)))
      said += text;
    return world().broadcast(said);
  };
  EXPECT_EQ(resume(0.1F, 0.01F), "");
  EXPECT_EQ(resume(0.1F, 0.005F), "");
  EXPECT_TRUE(mentions(resume(0.1F, std::nullopt),
                       {"'t' was saved with the rate 0.01", "with 0.1", "set_rate"}));
  EXPECT_EQ(resume(1, 0.01F),
            "'t' was saved with the optimizer (SGD, rate 0.1), and goes on with (SGD, rate 1); for "
            "the same result as an unbroken run, go back to the saved values\n");
}

TEST_F(Tables, NoSaveOrLoadComesBetweenGradientsAndTheirStep) {
  Table table(world(), {.rows = 4, .dim = 1, .initial_range = 0}, Sgd{1});
  State state{{"t", table}};
  const auto save = [&] { save_checkpoint(world(), folder / "c", state); };
  const auto load = [&] { load_checkpoint(world(), folder / "c", state); };
  save();
  const Plan plan = table.plan(to_space(Numbers{2}));
  const auto gradients = to_space(Floats{1}, 1);
  table.accumulate(plan, gradients);
  EXPECT_TRUE(fails_with(Kind::input, {"'t.weight'", "call step first"}, save));
  EXPECT_TRUE(fails_with(Kind::input, {"'t.weight'", "call step first"}, load));
  table.step();
  save();
  load();
  EXPECT_EQ(all_rows(table), (Floats{0, 0, -static_cast<float>(world().size()), 0}));
}

TEST_F(Tables, MembersShareAnExchangeAndMayEachGrow) {
  const auto with_rows = [](std::int64_t users, std::int64_t items, bool allow_growth,
                            int dim = 3) {
    Dice dice(static_cast<std::uint64_t>(users + items));
    return table_on(
        world(), dice,
        {.dim = dim, .members = {{"user", users}, {"item", items}}, .allow_growth = allow_growth},
        Sgd{1});
  };
  const auto rows_of = [](Table& table, std::int64_t users, std::int64_t items) {
    const Plan plan = table.plan({ids_below(users), ids_below(items)});
    return to_host(table.lookup(plan));
  };
  Table table = with_rows(4, 7, false);
  table.update(table.plan({to_space(std::vector{3}), to_space(Numbers{0})}),
               to_space(Floats(6, 1), 3));
  EXPECT_TRUE(
      fails_with(Kind::input, {"id 4", "not a row of user"}, [&] { (void)rows_of(table, 5, 1); }));
  save_checkpoint(world(), folder / "c", {{"t", table}});

  Table grown = with_rows(6, 9, true);
  Floats expected = rows_of(grown, 6, 9);
  for (const std::size_t at : {9U, 10U, 11U, 18U, 19U, 20U})
    expected[at] -= static_cast<float>(world().size());
  State state{{"t", grown}};
  load_checkpoint(world(), folder / "c", state);
  EXPECT_EQ(rows_of(grown, 6, 9), expected);

  const auto refuses = [&](Table other, Phrases phrases) {
    State wanted{{"t", other}};
    return fails_with(Kind::input, phrases,
                      [&] { load_checkpoint(world(), folder / "c", wanted); });
  };
  EXPECT_TRUE(refuses(with_rows(4, 8, false), {"'t.item.weight'", "allow_growth"}));
  EXPECT_TRUE(refuses(with_rows(3, 7, true), {"F32 [4, 3]", "F32 [3, 3]"}));
  EXPECT_TRUE(refuses(with_rows(5, 7, true, 4), {"F32 [4, 3]", "F32 [5, 4]"}));
}

TEST_F(Tables, DoNotGoOnWithRowsThatOnlyADamagedCheckpointHad) {
  Checkpoints checkpoints(world(), folder.path());
  Table small(world(), {.rows = 8, .dim = 2}, Sgd{});
  Table grown(world(), {.rows = 16, .dim = 2, .allow_growth = true}, Sgd{});
  State state{{"t", grown}};
  checkpoints.save(1, {{"t", small}});
  checkpoints.save(2, state);
  tamper([&] { flip_bit(folder / "step-2/rank-00000-0.safetensors", 4096); });
  EXPECT_TRUE(fails_with(Kind::damaged, {"'t.weight'", "start the job again"},
                         [&] { checkpoints.restore_latest(state); }));
  EXPECT_EQ(checkpoints.restore_latest(state), 1);
}

}  // namespace
}  // namespace weft::test
