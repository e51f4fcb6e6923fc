#include "checkpoint/mixed_state.hpp"
#include "support/messages.hpp"
#include "support/ranks.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/convert.hpp"
#include "weft/checkpoint/diff.hpp"
#include "weft/checkpoint/series.hpp"

namespace weft::test {
namespace {

class Chains : public ::testing::Test {
 protected:
  using Numbers = std::vector<std::int64_t>;

  /// Returns the steps that are kept.
  Numbers save(int first, int last, CheckpointsOptions options = {.keep_last = 0}) {
    options.incremental = true;
    Checkpoints checkpoints(world(), folder / "run", options);
    for (int step = first; step <= last; ++step) {
      step % 2 == 0 ? checkpoints.save(step, mixed.at(step))
                    : checkpoints.start_save(step, mixed.at(step));
    }
    checkpoints.wait();
    return checkpoints.steps();
  }

  [[nodiscard]] fs::path path(int step) const {
    return fs::canonical(folder.path()) / "run" / ("step-" + std::to_string(step));
  }

  [[nodiscard]] std::size_t links(int step) const {
    return CheckpointReader(world(), path(step)).earlier_links().size();
  }

  const SharedFolder folder;
  MixedState mixed{world()};
};

TEST_F(Chains, LeaveOutWhatHasNotChangedAndReadAsFullCheckpoints) {
  save(1, 4);
  const CheckpointReader reader(world(), path(4));
  EXPECT_EQ(reader.earlier_links(), (std::vector{path(1), path(2), path(3)}));
  EXPECT_TRUE(reader.info().version == 2 && reader.info().tensors.size() == 5);
  EXPECT_EQ(CheckpointReader(world(), path(1)).info().version, 1);
  const auto holds = [&](int step, const char* key) {
    return read_file(path(step) / "index-0.bin").find(key) != std::string::npos;
  };
  EXPECT_TRUE(holds(3, "slow") && !holds(3, "frozen") && !holds(4, "slow") && holds(4, "sharded"));
  EXPECT_TRUE(reader.verify().empty());

  save_checkpoint(world(), folder / "full", mixed.at(4));
  EXPECT_TRUE(diff_checkpoints(world(), path(4), folder / "full").empty());
  EXPECT_FALSE(diff_checkpoints(world(), path(3), folder / "full").empty());
  convert_checkpoint(world(), path(4), folder / "whole", {.to = CheckpointFormat::weft});
  EXPECT_EQ(CheckpointReader(world(), folder / "whole").info().version, 1);
  EXPECT_TRUE(diff_checkpoints(world(), folder / "whole", folder / "full").empty());
  EXPECT_TRUE(fails_with(Kind::input, {"holds the source"}, [&] {
    convert_checkpoint(world(), path(4), path(1),
                       {.to = CheckpointFormat::weft, .overwrite = true});
  }));
}

TEST_F(Chains, EndOnceTheyHaveTheBytesOfTheirBaseOrAreLong) {
  save(1, 9);
  EXPECT_EQ(links(8), 7);
  EXPECT_EQ(links(9), 0);
  Checkpoints checkpoints(world(), folder / "run", {.keep_last = 0, .incremental = true});
  for (int step = 10; step <= 43; ++step) checkpoints.save(step, mixed.state);
  EXPECT_EQ(links(42), 32);
  EXPECT_EQ(links(43), 0);
}

TEST_F(Chains, StartAnewWhenAnIncrementCouldNotFollow) {
  Checkpoints checkpoints(world(), folder / "run", {.keep_last = 0, .incremental = true});
  const auto links_after = [&](int step, int history = 0) {
    checkpoints.save(step, mixed.at(step, history));
    return links(step);
  };
  EXPECT_EQ(links_after(1), 0);
  EXPECT_EQ(links_after(2), 1);
  EXPECT_EQ(links_after(2), 0) << "the same step again";
  EXPECT_EQ(links_after(3, 1), 0) << "all has changed";
  tamper([&] { fs::remove_all(path(3)); });
  EXPECT_EQ(links_after(4, 1), 0);
  checkpoints.restore_latest(mixed.state);
  EXPECT_EQ(links_after(5, 1), 0);
  mixed.state.set_non_persistent("slow");
  EXPECT_EQ(links_after(6, 1), 0) << "other keys";
  EXPECT_EQ(links_after(7, 1), 1);
}

// As a table of one pipeline stage does when it has no memory to track its rows.
TEST_F(Chains, FailOnAllRanksIfAStreamOfOneCannotTellItsChanges) {
  struct Failing final : detail::SlabStream {
    [[nodiscard]] std::int64_t slab_rows() const override { return 1; }
    [[nodiscard]] std::int64_t rounds() const override { return 1; }
    void save(std::int64_t /*round*/, std::span<std::byte> /*slab*/) override {}
    void load(std::int64_t /*round*/, std::span<const std::byte> /*slab*/) override {}
    void finish_load() override {}
    std::optional<detail::ChangedRows> changes(std::uint64_t /*earlier*/,
                                               std::uint64_t /*now*/) override {
      throw Error(Kind::internal, "no memory for the marks");
    }
  };
  if (world().rank() == world().size() - 1) {
    detail::contents_of(mixed.state)
        .tensors.push_back({"table", ShardedTensor::at_offset({ElementType::u8, {1}}, {1}, {0}),
                            std::make_shared<Failing>()});
  }
  EXPECT_TRUE(fails_with(Kind::internal, {"no memory for the marks"}, [&] { save(1, 1); }));
}

TEST_F(Chains, PruningKeepsWhatIsNeededAndAnEarlierBase) {
  EXPECT_EQ(save(1, 3, {.keep_last = 1}), (Numbers{1, 2, 3}));
  EXPECT_EQ(save(4, 5, {.keep_last = 2}), (Numbers{1, 4, 5}));
  EXPECT_EQ(save(6, 6, {.keep_last = 2}), (Numbers{4, 5, 6}));
  // Step 5 is now kept for good, and so is its base. Step 10 is saved whole.
  EXPECT_EQ(save(7, 11, {.keep_last = 1, .keep_every = 5}), (Numbers{4, 5, 10, 11}));
  Checkpoints plain(world(), folder / "run", {.keep_last = 2});
  plain.save(12, mixed.at(12));
  EXPECT_EQ(plain.steps(), (Numbers{10, 11, 12}));
}

TEST_F(Chains, NameALinkThatIsDamagedMissingOrAnother) {
  save(1, 4);
  tamper([&] {
    for (const int step : {2, 3}) flip_bit(path(step) / "rank-00000-0.safetensors", 4100);
  });
  const std::vector<std::string> faults = CheckpointReader(world(), path(4)).verify();
  ASSERT_EQ(faults.size(), 2);
  EXPECT_TRUE(mentions(faults[0], {"step-2/rank"}) && mentions(faults[1], {"step-3/rank"}));

  save_checkpoint(world(), path(3), mixed.at(3, 1));
  const auto open = [&] { CheckpointReader(world(), path(4)); };
  EXPECT_TRUE(fails_with(Kind::damaged, {"step-3' is not the checkpoint"}, open));
  tamper([&] { fs::remove_all(path(3)); });
  EXPECT_TRUE(fails_with(Kind::damaged, {"step-3', which is missing"}, open));
  const MessageLog log;
  EXPECT_EQ(Checkpoints(world(), folder / "run").restore_latest(mixed.state), 1);
  EXPECT_TRUE(mixed.is_at(1));
}

}  // namespace
}  // namespace weft::test
