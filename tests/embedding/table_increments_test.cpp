#include "checkpoint/sample_state.hpp"
#include "embedding/random_steps.hpp"
#include "support/local_nodes.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/convert.hpp"
#include "weft/checkpoint/diff.hpp"

namespace weft::test {
namespace {

class TableIncrements : public Tables {
 protected:
  /// Changes these rows, from the last rank.
  void change(Table& table, const Numbers& rows) const {
    const Numbers own = is_last ? rows : Numbers();
    table.update(table.plan(to_space(own)), to_space(Floats(own.size() * 8, 1), 8));
  }

  /// Saves the state, checks it against a full save, and returns what its own index names.
  std::string save(const State& state) {
    checkpoints.save(++step, state);
    save_checkpoint(world(), folder / "full", state);
    EXPECT_TRUE(diff_checkpoints(world(), checkpoints.path_of(step), folder / "full").empty());
    return read_file(checkpoints.path_of(step) / "index-0.bin");
  }

  static bool has_rows(const std::string& index, const std::string& key) {
    return index.find(key + "/changed_rows") != std::string::npos;
  }

  Checkpoints checkpoints{world(), folder / "run", {.keep_last = 0, .incremental = true}};
  std::int64_t step = 0;
};

TEST_F(TableIncrements, GiveTheBytesOfAFullSaveOnAnyRanksAndFromEitherTier) {
  const std::int64_t usual_slab = std::exchange(detail::slab_bytes(), 1500);
  for (std::uint64_t seed = 0; seed < optimizers.size(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed + 400);
    const FineGrain grain(dice);
    detail::granularity().share_bytes = 8192;  // or a diff would make a thousand loads
    detail::granularity().chunk_bytes = 2048;
    const LocalNodes nodes;
    TableOptions options{.rows = 40, .dim = 1 + 6 * dice.below(4)};
    const std::vector<Step> steps = random_steps(dice, options, {1, 1, 1, 1});
    options.rows = 500;
    const Floats expected = trained(alone, dice, options, optimizers.at(seed), steps);
    const CheckpointsOptions tier{.flush_every = 2, .parity = seed % 2 == 0, .incremental = true};
    const auto train = [&](Checkpoints& series, const Communicator& ranks) {
      Table table = table_on(ranks, dice, options, optimizers.at(seed));
      const State state{{"t", table}};
      series.save(0, state);
      for (std::size_t at = 0; at < steps.size(); ++at) {
        take(steps[at], table, ranks, dice);
        series.start_save(static_cast<std::int64_t>(at) + 1, state);
      }
      series.wait();
      save_checkpoint(ranks, folder / "full", state);
    };
    nodes.crash({0, 1, 2, 3}, tier, train);
    if (world().size() > 1) nodes.lose(1);
    const std::vector<int> others = world().size() < 3 ? std::vector{0} : std::vector{3, 0, 2, 7};
    nodes.run(others, tier, [&](Checkpoints& series, const Communicator& ranks) {
      Dice own(seed);
      Table table = table_on(ranks, own, options, optimizers.at(seed));
      State state{{"t", table}};
      EXPECT_EQ(series.restore_latest(state), 4);
      EXPECT_EQ(all_rows(table), expected);
    });
    const fs::path last = nodes.shared() / "step-4";
    const CheckpointReader reader(world(), last);
    EXPECT_TRUE(reader.earlier_links().size() == 4 && reader.verify().empty());
    EXPECT_TRUE(diff_checkpoints(world(), last, folder / "full").empty());
    convert_checkpoint(world(), last, nodes.root() / "one", {.to = CheckpointFormat::weft});
    EXPECT_TRUE(diff_checkpoints(world(), nodes.root() / "one", folder / "full").empty());
  }
  detail::slab_bytes() = usual_slab;
}

TEST_F(TableIncrements, FollowFusedStepsInBothFormsOfTheKernels) {
  Table table(world(), {.rows = 1000, .dim = 8}, Sgd{.rate = 0.5F, .weight_decay = 1});
  const State state{{"t", table}};
  save(state);
  for_each_simd([&] {
    const auto ids = to_space(Numbers{31 * step, 999 - step, 31 * step + 1});
    (void)table.begin_step(ids, {.gradient_bound = 1});
    table.end_step();  // the rows decay
    EXPECT_TRUE(has_rows(save(state), "t.weight"));
  });
}

TEST_F(TableIncrements, HoldLittleMoreThanTheChangedRows) {
  Table table(world(), {.dim = 8, .members = {{"a", 3000}, {"b", 5000}}}, Adam{.rate = 1});
  const State state{{"t", table}};
  save(state);
  const Numbers of_b = is_last ? Numbers{4999, 0, 77, 0} : Numbers();
  table.update(table.plan({to_space(Numbers()), to_space(of_b)}),
               to_space(Floats(of_b.size() * 8, 1), 8));
  const std::string index = save(state);
  EXPECT_TRUE(has_rows(index, "t.b.weight") && has_rows(index, "t.b.exp_avg"));
  EXPECT_EQ(index.find("t.a."), std::string::npos);
  std::uintmax_t bytes = 0;
  for (const auto& file : fs::directory_iterator(checkpoints.path_of(step))) {
    if (file.path().extension() == ".safetensors") bytes += file.file_size() - 4096;
  }
  EXPECT_EQ(bytes, 3 * 3 * (8 + 32));
}

TEST_F(TableIncrements, MissNoChangeThatIsMadeOutsideAStep) {
  Table table(world(), {.rows = 100, .dim = 8}, Adam{.rate = 1});
  Table other(world(), {.rows = 100, .dim = 8, .seed = 1}, Adam{.rate = 1});
  State state{{"t", table}, {"u", other}};
  const auto saves_rows = [&] {
    change(table, {3, 50});
    return has_rows(save(state), "t.weight");
  };
  EXPECT_FALSE(saves_rows());
  EXPECT_TRUE(saves_rows());
  Kokkos::deep_copy(table.local_weights(), 1);
  EXPECT_FALSE(saves_rows());
  EXPECT_TRUE(saves_rows());
  {
    const Matrix<float> held = is_last ? table.local_weights() : Matrix<float>();
    EXPECT_FALSE(saves_rows());
    Kokkos::deep_copy(held, 2);
  }
  EXPECT_FALSE(saves_rows()) << "it was held at the save before";
  EXPECT_TRUE(saves_rows());

  State alone_state{{"t", table}};
  load_checkpoint(world(), checkpoints.path_of(1), alone_state);
  EXPECT_FALSE(saves_rows());
  change(table, {9});
  Checkpoints(world(), folder / "second", {.incremental = true}).save(1, state);
  EXPECT_FALSE(saves_rows()) << "another series has taken the changes";
  EXPECT_TRUE(saves_rows());
  state = State{{"t", other}, {"u", table}};
  save(state);
}

}  // namespace
}  // namespace weft::test
