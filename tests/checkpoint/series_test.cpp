#include "weft/checkpoint/series.hpp"
#include "support/messages.hpp"

#include "checkpoint/sample_state.hpp"

namespace weft::test {
namespace {

using Steps = std::vector<std::int64_t>;
using Names = std::vector<std::string>;

class Series : public ::testing::Test {
 protected:
  void save(std::initializer_list<int> steps, int keep_last = 3) {
    Checkpoints checkpoints(mesh, folder.path(), {.keep_last = keep_last});
    for (const int step : steps) checkpoints.save(step, sample.at(step));
    sample.at(-1);
  }

  void damage(const char* checkpoint) {
    tamper([&] { flip_bit(folder / checkpoint / "rank-00000-0.safetensors", 4100); });
  }

  const Mesh mesh{runtime(), {{"dp", rest}}};
  const SharedFolder folder;
  SampleState sample;
};

TEST_F(Series, KeepsTheLastFewAndRestoresTheNewest) {
  EXPECT_EQ(Checkpoints(mesh, folder.path()).restore_latest(sample.state), std::nullopt);
  save({0, 8, 9, 10, 100, 100});
  Checkpoints checkpoints(mesh, folder.path());
  EXPECT_EQ(checkpoints.steps(), (Steps{9, 10, 100}));
  EXPECT_EQ(checkpoints.restore_latest(sample.state), 100);
  EXPECT_TRUE(sample.is_at(100));
  EXPECT_EQ(names_in(folder.path()), (Names{".lock", "step-10", "step-100", "step-9"}));
  world().barrier();  // before rank 0 unlocks it
}

TEST_F(Series, KeepsAllWhenAskedAndIgnoresOtherNames) {
  tamper([&] {
    for (const char* name : {"step-007", "step-9-copy", "step-", "step--4"}) {
      fs::create_directory(folder / name);
    }
  });
  save({1, 2, 3, 4, 5}, 0);
  EXPECT_EQ(Checkpoints(mesh, folder.path()).steps(), (Steps{1, 2, 3, 4, 5}));
}

TEST_F(Series, KeepsEveryKthTooAndSavesInTheBackground) {
  {
    Checkpoints checkpoints(mesh, folder.path(), {.keep_last = 2, .keep_every = 4});
    for (int step = 1; step <= 11; ++step) checkpoints.start_save(step, sample.at(step));
  }
  Checkpoints checkpoints(mesh, folder.path());
  EXPECT_EQ(checkpoints.steps(), (Steps{4, 8, 10, 11}));
  State step_alone{{"step", sample.step}};
  sample.at(0);
  EXPECT_EQ(checkpoints.restore_latest(step_alone), 11);
  EXPECT_EQ(sample.step, 11);
  EXPECT_EQ(checkpoints.report().not_requested, Names{"w"});
}

TEST_F(Series, FallsBackFromADamagedCheckpointAndKeepsIt) {
  save({1, 2, 3});
  damage("step-3");
  tamper([&] { fs::remove(folder / "step-2/manifest.json"); });
  Checkpoints checkpoints(mesh, folder.path());
  const MessageLog messages;
  EXPECT_EQ(checkpoints.restore_latest(sample.state), 1);
  const std::string log = world().broadcast(messages.text_of(Message::Kind::work_lost));
  EXPECT_TRUE(mentions(log, {"step-3.damaged", "step-2.damaged", "back to step 1"}));
  EXPECT_TRUE(sample.is_at(1));
  checkpoints.save(2, sample.at(2));
  EXPECT_EQ(names_in(folder.path()),
            (Names{".lock", "step-1", "step-2", "step-2.damaged", "step-3.damaged"}));
  world().barrier();  // before rank 0 unlocks it
}

TEST_F(Series, NeverRemovesOtherFiles) {
  save({1});
  (void)folder.with_file("step-1/scores.json", "{}");
  const MessageLog messages;
  save({2, 3, 4}, 1);
  world().barrier();  // for rank 0 to unlock it
  EXPECT_EQ(names_in(folder.path()), (Names{"step-1", "step-4"}));
  EXPECT_EQ(std::ranges::count(messages.text_of(Message::Kind::warning), '\n'),
            world().rank() == 0 ? 1 : 0);
}

TEST_F(Series, CountsOnlyCheckpointsThatAreStillThere) {
  Checkpoints checkpoints(mesh, folder.path(), {.keep_last = 2});
  for (const int step : {1, 5}) checkpoints.save(step, sample.at(step));
  tamper([&] { fs::remove_all(folder / "step-5"); });
  checkpoints.save(6, sample.at(6));
  tamper([&] { fs::remove_all(folder / "step-6"); });
  checkpoints.save(2, sample.at(2));
  EXPECT_EQ(checkpoints.steps(), (Steps{1, 2}));
}

TEST_F(Series, RemovesADoubtfulLeftoverOnlyAfterASaveOfItsOwn) {
  const fs::path leftover = folder / ".step-7.weft-partial-0123456789abcdef";
  tamper([&] { fs::create_directory(leftover); });
  Checkpoints checkpoints(mesh, folder.path());
  EXPECT_TRUE(fs::exists(leftover));
  checkpoints.save(1, sample.at(1));
  EXPECT_FALSE(fs::exists(leftover));
}

TEST_F(Series, DoesNotMakeARemovedFolderAnew) {
  Checkpoints checkpoints(mesh, folder / "run");
  tamper([&] { fs::remove_all(folder / "run"); });
  EXPECT_TRUE(
      fails_with(Kind::io, {"moved, removed"}, [&] { checkpoints.start_save(1, sample.at(1)); }));
  EXPECT_EQ(names_in(folder.path()), Names());
}

TEST_F(Series, DoesNotGoOnWithWhatADamagedCheckpointLeftInTheState) {
  save({1});
  std::vector<int> average(4);
  sample.state.add(
      "average", ShardedTensor::from_rank_offsets(average, {{0, world().rank(), world().size()}}));
  save({2});
  damage("step-2");
  Checkpoints checkpoints(mesh, folder.path());
  const auto restore = [&] {
    return checkpoints.restore_latest(sample.state, {.not_in_checkpoint = Strictness::ignore});
  };
  EXPECT_TRUE(fails_with(Kind::damaged, {"'average'", "start the job again"}, restore));
  EXPECT_EQ(restore(), 1);
}

TEST_F(Series, NeverStartsAfreshOverDamage) {
  save({1});
  damage("step-1");
  Checkpoints checkpoints(mesh, folder.path());
  EXPECT_TRUE(fails_with(Kind::damaged, {"step-1", "No checkpoint"},
                         [&] { checkpoints.restore_latest(sample.state); }));
  EXPECT_EQ(checkpoints.steps(), Steps{1});
}

TEST_F(Series, RefusesAStepBeforeTheNewest) {
  save({5});
  EXPECT_TRUE(fails_with(Kind::input, {"step 4", "holds step 5"}, [&] { save({4}); }));
  EXPECT_TRUE(fails_with(Kind::input, {"negative"}, [&] { save({-1}); }));
  if (world().size() == 1) GTEST_SKIP() << "the rest needs two ranks";
  EXPECT_TRUE(fails_with(Kind::input, {"the step to save", "(7)", "(6)"},
                         [&] { save({6 + world().rank()}); }));
}

TEST_F(Series, RefusesASecondLiveJob) {
  const Checkpoints first(mesh, folder.path());
  EXPECT_TRUE(fails_with(Kind::input, {"another live job"}, [&] {
    Checkpoints(mesh, folder.path(), {.lock_patience = std::chrono::seconds(0)});
  }));
}

}  // namespace
}  // namespace weft::test
