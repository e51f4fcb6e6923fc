#include <set>

#include "checkpoint/mixed_state.hpp"
#include "checkpoint/sample_state.hpp"
#include "support/local_nodes.hpp"
#include "support/messages.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/detail/tiers/stripe_transfers.hpp"
#include "weft/core/detail/io/waiting.hpp"

namespace weft::test {
namespace {

using Placement = std::vector<int>;

// NOLINTNEXTLINE(misc-multiple-inheritance): the nodes are what every line here speaks of
class Tiers : public ::testing::Test, public LocalNodes {
 protected:
  /// Goes on from the newest checkpoint up to step `last`.
  static Job training(int last, int history = 0) {
    return [=](Checkpoints& checkpoints, const Communicator& ranks) {
      MixedState mixed(ranks);
      for (auto step = checkpoints.restore_latest(mixed.state).value_or(0); step++ < last;)
        checkpoints.start_save(step, mixed.at(static_cast<int>(step), history));
      checkpoints.wait();
    };
  }

  /// The step that a job on these nodes restores, with the right values; or -1.
  std::int64_t restored(const Placement& placement, int history = 0, bool parity = false) {
    std::int64_t step = -1;
    const MessageLog log;
    crash(placement, {.parity = parity}, [&](Checkpoints& checkpoints, const Communicator& ranks) {
      MixedState mixed(ranks);
      step = checkpoints.restore_latest(mixed.state).value_or(-1);
      EXPECT_TRUE(step < 0 || mixed.is_at(step, history));
    });
    said = world().broadcast(log.text_of(Message::Kind::progress));
    lost = world().broadcast(log.text_of(Message::Kind::work_lost));
    warned.clear();
    for (const std::string& text : world().gather(log.text_of(Message::Kind::warning)))
      warned += text;
    warned = world().broadcast(warned);
    return world().all_reduce(step, Reduction::max);
  }

  [[nodiscard]] std::vector<std::string> shared_names() const {
    std::vector<std::string> names = names_in(shared());
    world().barrier();
    return names;
  }

  [[nodiscard]] double bytes_of(std::string_view part) const {
    std::uintmax_t bytes = 0;
    for (int node = 0; node < 4; ++node) {
      for (const fs::path& file : files(node, part)) bytes += fs::file_size(file);
    }
    world().barrier();
    return static_cast<double>(bytes);
  }

  const int size = world().size();
  const Placement apart{0, 1, 2, 3};
  std::string said;
  std::string lost;
  std::string warned;
};

using FileNames = std::vector<std::string>;

TEST_F(Tiers, FlushEveryNthAndTheLastAndThenClearTheNodes) {
  const CheckpointsOptions options{.keep_last = 0, .keep_every = 7, .flush_every = 3};
  crash(apart, options, training(5));
  EXPECT_EQ(shared_names(), (FileNames{"local-history", "step-3"}));
  EXPECT_EQ(files(0, "manifest").size(), 1);
  run(apart, options, training(11));  // the count goes on over launches
  EXPECT_EQ(shared_names(), (FileNames{"step-10", "step-11", "step-3", "step-6", "step-7"}));
  for (int node = 0; node < size; ++node) EXPECT_TRUE(fs::is_empty(local(node)));
  MixedState mixed(world());
  const CheckpointReader reader(world(), shared() / "step-11");
  reader.load(mixed.state);
  EXPECT_TRUE(mixed.is_at(11) && reader.info().version == 1 && reader.verify().empty());
}

TEST_F(Tiers, FlushWhatIsSavedAfterAStopSignal) {
  crash(apart, {}, [&](Checkpoints& checkpoints, const Communicator& ranks) {
    MixedState mixed(ranks);
    checkpoints.save(1, mixed.at(1));
    detail::stop_signal_received() = ranks.rank() == size - 1;
    checkpoints.save(2, mixed.at(2));
    detail::stop_signal_received() = false;
  });
  EXPECT_EQ(shared_names(), (FileNames{"local-history", "step-2"}));
}

TEST_F(Tiers, GoOnSavingWhileAFlushIsUnderWay) {
  crash(apart, {.flush_every = 2}, [&](Checkpoints& checkpoints, const Communicator& ranks) {
    MixedState mixed(ranks);
    for (const int step : {1, 2}) checkpoints.save(step, mixed.at(step));
    EXPECT_TRUE(checkpoints.poll());
    checkpoints.wait();
    EXPECT_EQ(checkpoints.steps(), std::vector<std::int64_t>{2});
  });
}

/// Adds some, on old nodes or new, and changes their order.
void add_ranks(Placement& placement, int& new_node, Dice& dice) {
  while (placement.empty() || (std::ssize(placement) < world().size() && dice.below(4) != 0)) {
    const bool is_new = placement.empty() || dice.below(3) != 0;
    placement.push_back(is_new ? new_node++ : placement[dice.below(placement.size())]);
  }
  std::swap(placement.back(), placement[dice.below(placement.size())]);
}

// The model: with at most one node lost among two or more, the last save; else the last flushed.
TEST_F(Tiers, RestoreTheLastSaveOnAnyPlacementAfterTheLossOfANode) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    Dice dice(seed);
    const FineGrain grain(dice);
    detail::granularity().chunk_bytes = 512 << dice.below(3);  // a file still takes several
    const LocalNodes nodes;
    const CheckpointsOptions options{.keep_last = 1 + dice.below(2),
                                     .flush_every = 1 + dice.below(6),
                                     .parity = seed % 2 == 1,
                                     .incremental = seed % 4 >= 2};
    std::int64_t expected = 0;
    Placement placement;
    for (int launch = 0, new_node = 0; launch < 5; ++launch) {
      SCOPED_TRACE(::testing::Message() << "seed " << seed << ", launch " << launch);
      add_ranks(placement, new_node, dice);
      const int saves = launch == 0 ? 2 : dice.below(4);  // with none, the repair must do
      const bool polls = dice.below(2) == 0;
      nodes.crash(placement, options, [&](Checkpoints& checkpoints, const Communicator& ranks) {
        MixedState mixed(ranks);
        EXPECT_EQ(checkpoints.restore_latest(mixed.state).value_or(0), expected);
        EXPECT_TRUE(expected == 0 || mixed.is_at(expected));
        for (std::int64_t step = expected + 1; step <= expected + saves; ++step) {
          checkpoints.start_save(step, mixed.at(static_cast<int>(step)));
          mixed.at(0);
          while (polls && !checkpoints.poll()) {
          }
        }
        checkpoints.wait();
      });
      expected += saves;
      std::set left(placement.begin(), placement.end());
      if (const int victim = placement[dice.below(placement.size())]; left.size() > 1) {
        nodes.lose(victim);
        left.erase(victim);
      }
      placement.assign(left.begin(), left.end());
    }
  }
}

TEST_F(Tiers, SayWhereTheyRestoreFromAndWhatIsLost) {
  crash(apart, {.flush_every = 2}, training(3));
  EXPECT_EQ(restored(apart), 3);
  EXPECT_TRUE(mentions(said, {"step 3 from the local tier", local(0).string()}));
  EXPECT_EQ(restored({7}), 2);
  EXPECT_TRUE(mentions(said, {(shared() / "step-2").string()}));
  EXPECT_TRUE(mentions(warned, {"does not see", "weft ckpt flush"}));
  EXPECT_EQ(restored(apart), 3) << "a launch that saves nothing abandons nothing";
  if (size < 3) return;
  EXPECT_EQ(restored({0}), 2);
  EXPECT_TRUE(mentions(lost, {"no node of this job has 'rank-00001", "back to step 2"}));
}

TEST_F(Tiers, NeverMixInAnAbandonedHistoryOrAnotherRun) {
  const CheckpointsOptions options{.flush_every = 4};
  crash(apart, options, training(7));
  crash({8}, options, training(5, 1));
  EXPECT_EQ(restored(apart), 4);
  EXPECT_EQ(restored({8}, 1), 5);
  {
    MixedState mixed(world());
    Checkpoints(world(), shared()).save(4, mixed.at(4, 2));
  }
  EXPECT_EQ(restored({8}, 2), 4);

  crash(apart, options, training(9, 2));
  tamper([&] { fs::remove_all(shared() / "step-8"); });
  EXPECT_EQ(restored(apart, 2), 4) << "the user has gone back";
  tamper([&] { fs::remove_all(shared()); });
  EXPECT_EQ(restored(apart), -1);
  crash(apart, options, training(1, 3));
  EXPECT_EQ(files(0, "manifest").size(), 1) << "the old run's are cleared";
  tamper([&] { fs::copy(shared(), root() / "copy"); });
  MixedState mixed(world());
  EXPECT_FALSE(
      Checkpoints(world(), root() / "copy", {.local_dir = local(0)}).restore_latest(mixed.state));
  EXPECT_EQ(restored(apart, 3), 1);
}

TEST_F(Tiers, AJobThatSavesNothingClearsOnlyWhatWasAbandoned) {
  crash(apart, {.flush_every = 1}, training(1));
  run({8}, {}, training(1));
  EXPECT_EQ(shared_names(), (FileNames{"local-history", "step-1"}));
  run({8}, {}, training(2));
  EXPECT_FALSE(world().any(files(0).empty()));
  run(apart, {}, training(2));
  EXPECT_TRUE(files(0).empty());
}

TEST_F(Tiers, TakeASoundCopyOfADamagedFile) {
  for (const bool parity : {false, true}) {
    for (const char* file : {"rank-00000-0", "index-0", "manifest"}) {
      tamper([&] { fs::remove_all(root()); });
      crash(apart, {.flush_every = 2, .parity = parity}, training(3));
      tamper([&] {
        const fs::path path = files(0, file).at(0);
        flip_bit(path, fs::file_size(path) - 20);
      });
      EXPECT_EQ(restored(apart, 0, parity), size > 1 ? 3 : 2) << file;
      EXPECT_TRUE(*file == 'm' || mentions(warned, {file, "no longer used"}));
      if (size == 1) continue;
      lose(1);
      EXPECT_EQ(restored({0, 2, 3}), 3) << "it was not repaired: " << file;
    }
  }
}

TEST_F(Tiers, DoNotTrustDamagedParity) {
  if (size < 3) GTEST_SKIP() << "parity needs three nodes";
  crash(apart, {.flush_every = 2, .parity = true}, training(3));
  tamper([&] {
    const fs::path path = files(1, "parity").at(0);
    for (std::size_t back = 1; back < 200; ++back) flip_bit(path, fs::file_size(path) - back);
  });
  lose(0);
  EXPECT_EQ(restored({1, 2, 3}), 2);
  EXPECT_TRUE(mentions(lost, {"what parity gave for it is damaged"}));
}

TEST_F(Tiers, FlushAfterACrashOnOtherRanks) {
  crash(apart, {.flush_every = 0, .incremental = true}, training(3));
  if (size > 1) tamper([&] { flip_bit(files(0, "rank-00000-0").at(0), 4100); });
  run({0, 1, 2, 3}, {.keep_last = 0},
      [](Checkpoints& checkpoints, const Communicator&) { EXPECT_EQ(checkpoints.flush(), 3); });
  EXPECT_EQ(shared_names(), (FileNames{"step-1", "step-2", "step-3"}));
  EXPECT_TRUE(files(0).empty());
  EXPECT_EQ(restored({9}), 3);

  crash(apart, {.parity = true}, training(4));
  if (size > 1) lose(0);
  run(size > 1 ? Placement{1, 2, 3} : Placement{0}, {},
      [](Checkpoints& checkpoints, const Communicator&) { EXPECT_EQ(checkpoints.flush(), 4); });
  EXPECT_EQ(restored({9}), 4);
}

TEST_F(Tiers, AFlushOnANodeThatWasLeftBehindAbandonsNothing) {
  if (size == 1) GTEST_SKIP() << "it needs two nodes";
  crash({0, 1}, {}, training(1));
  crash({1}, {}, training(2));
  run({0}, {},
      [](Checkpoints& checkpoints, const Communicator&) { EXPECT_EQ(checkpoints.flush(), 1); });
  EXPECT_EQ(restored({1}), 2);
}

// The step is left on the nodes beside a later one, and unflushed, as by a crash during its flush.
TEST_F(Tiers, AStepToKeepForGoodIsFlushedByTheNextJob) {
  for (const bool resumes : {false, true}) {
    const LocalNodes nodes;
    const fs::path aside = nodes.root() / "aside";
    const auto own_node = nodes.local(world().rank());
    nodes.crash(apart, {}, [&](Checkpoints& checkpoints, const Communicator& ranks) {
      MixedState mixed(ranks);
      checkpoints.save(2, mixed.at(2));
      fs::create_directories(aside);
      fs::copy(own_node, aside / own_node.filename(), fs::copy_options::recursive);
      checkpoints.save(3, mixed.at(3));
      fs::copy(aside / own_node.filename(), own_node, fs::copy_options::recursive);
    });
    nodes.run(apart, {.keep_every = resumes ? 2 : 0},
              [&](Checkpoints& checkpoints, const Communicator& ranks) {
                if (resumes) training(5)(checkpoints, ranks);
                EXPECT_EQ(checkpoints.flush(), resumes ? 5 : 3);
                EXPECT_EQ(checkpoints.steps().front(), 2);
              });
  }
}

TEST_F(Tiers, AJobThatDoesNotRestoreKeepsThemUntilItHasSaved) {
  crash(apart, {}, training(3));
  crash(apart, {}, [](Checkpoints& checkpoints, const Communicator& ranks) {
    checkpoints.start_save(4, MixedState(ranks).at(4));
  });
  EXPECT_EQ(restored(apart), 3);
}

TEST_F(Tiers, TakeARecordedSettingThatIsNotUtf8) {
  run(apart, {.incremental = true}, [](Checkpoints& checkpoints, const Communicator& ranks) {
    MixedState mixed(ranks);
    mixed.state.record("data", "path", "caf\xe9");
    for (const int step : {1, 2}) checkpoints.save(step, mixed.at(step));
  });
  EXPECT_EQ(restored(apart), 2);
}

TEST_F(Tiers, AStripeMayHaveSeveralSourcesOnOneRank) {
  Dice dice(1);
  const FineGrain grain(dice);
  detail::granularity().chunk_bytes = 512;
  tamper([&] { fs::create_directories(shared()); });
  const detail::Stores stores(world(), local(world().rank()), shared());
  const std::string text = topical_text(100).substr(0, 2000);
  write_file(stores.make_folder("c") / "a", text);
  write_file(stores.make_folder("c") / "b", std::string(text.size(), ' '));
  const std::vector<detail::StripedFile> files{
      {size - 1, "sum", {{std::ssize(text), {{0, "a", 0}, {0, "b", 0}, {0, "b", 0}}}}}};
  detail::StripeTransfers transfers(stores);
  transfers.start("c", files);
  transfers.finish();
  EXPECT_TRUE(world().rank() != size - 1 || read_file(stores.folder() / "c/sum") == text);
}

TEST_F(Tiers, AJobThatIsRefusedLeavesThemAlone) {
  crash(apart, {}, training(3));
  run(apart, {}, [](Checkpoints& checkpoints, const Communicator& ranks) {
    MixedState mixed(ranks);
    EXPECT_TRUE(fails_with(Kind::input, {"step 2", "local tier already holds step 3"},
                           [&] { checkpoints.save(2, mixed.at(2)); }));
    mixed.state.require("setting", "new");
    EXPECT_TRUE(
        fails_with(Kind::input, {"setting"}, [&] { checkpoints.restore_latest(mixed.state); }));
  });
  EXPECT_EQ(restored(apart), 3);
}

TEST_F(Tiers, ParityTakesLessRoomThanCopies) {
  if (size < 3) GTEST_SKIP() << "parity needs three nodes";
  for (const bool parity : {false, true}) {
    crash(apart, {.parity = parity}, [](Checkpoints& checkpoints, const Communicator&) {
      checkpoints.save(1, SampleState(200'000).at(1));
    });
    EXPECT_NEAR(bytes_of("") / (800'000.0 * size), parity ? size / (size - 1.0) : 2, 0.03);
  }
}

// A twin that had been sent its file could not differ from the original.
TEST_F(Tiers, ReplicasWriteTheirOwnCopiesAndAreCheckedAgainstTheOriginal) {
  if (size == 1) GTEST_SKIP() << "it needs two nodes";
  std::vector<int> values(100, world().rank());
  State state{{"w", ShardedTensor::from_rank_offsets(values, {}, {.replica_id = world().rank()})}};
  const MessageLog log;
  crash(apart, {},
        [&](Checkpoints& checkpoints, const Communicator&) { checkpoints.save(1, state); });
  EXPECT_TRUE(world().any(mentions(log.text_of(Message::Kind::warning), {"different values"})));
  lose(0);
  crash({4, 1, 2, 3}, {}, [&](Checkpoints& checkpoints, const Communicator&) {
    EXPECT_EQ(checkpoints.restore_latest(state), 1);
  });
  EXPECT_EQ(values, std::vector<int>(100, 0));
}

TEST_F(Tiers, ReplicatedValuesAreReadWhereTheyLie) {
  if (size < 3) GTEST_SKIP() << "it needs a node without them";
  std::vector<int> values(100, 5);
  State state{{"w", ShardedTensor::from_rank_offsets(values, {}, {.replica_id = world().rank()})}};
  crash(apart, {},
        [&](Checkpoints& checkpoints, const Communicator&) { checkpoints.save(1, state); });
  crash({7, 8, 0, 9}, {}, [&](Checkpoints& checkpoints, const Communicator& ranks) {
    checkpoints.restore_latest(state);
    EXPECT_EQ(checkpoints.report().bytes_read, ranks.rank() == 2 ? 400 : 0);
  });
}

TEST_F(Tiers, StartANewBaseIfTheirFolderIsCleared) {
  run(apart, {.flush_every = 0, .incremental = true},
      [&](Checkpoints& checkpoints, const Communicator& ranks) {
        MixedState mixed(ranks);
        checkpoints.save(1, mixed.at(1));
        lose(0);
        checkpoints.save(2, mixed.at(2));
      });
  EXPECT_EQ(shared_names(), FileNames{"step-2"});
}

TEST_F(Tiers, RefuseOptionsThatCannotWork) {
  const auto open = [&](const CheckpointsOptions& options) {
    return [=, this] { Checkpoints(world(), shared(), options); };
  };
  EXPECT_TRUE(fails_with(Kind::input, {"flush_every is -1"},
                         open({.local_dir = local(0), .flush_every = -1})));
  tamper([&] { write_file(root() / "file", ""); });
  EXPECT_TRUE(fails_with(Kind::input, {"is a file"}, open({.local_dir = root() / "file"})));
  if (size == 1) return;
  EXPECT_TRUE(fails_with(Kind::input, {"rank 1", "WEFT_LOCAL_DIR"},
                         open({.local_dir = world().rank() == 1 ? fs::path() : local(0)})));
}

}  // namespace
}  // namespace weft::test
