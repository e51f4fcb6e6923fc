// Every file operation of a launch with a local tier is struck in turn: those of its restore after
// the loss of a node, of its saves and their flush, and of its end.

#include "checkpoint/mixed_state.hpp"
#include "support/local_nodes.hpp"

namespace weft::test {
namespace {

class TierFaults : public ::testing::TestWithParam<const char*> {
 protected:
  /// Leaves step 2 on the nodes alone, and then loses the last.
  void prepare(const LocalNodes& nodes) const {
    nodes.crash(placement, options, [](Checkpoints& checkpoints, const Communicator& ranks) {
      checkpoints.save(2, MixedState(ranks).at(2));
    });
    nodes.lose(world().size() - 1);
  }

  /// Saves steps 3 and 4, of which the second is an increment. Returns the last save that had
  /// returned before the crash or the Error, if there was one.
  [[nodiscard]] int launch(const LocalNodes& nodes, const fs::path& struck, int operation) const {
    int saved = 2;
    // A destructor that fails ends the job, so an error is spared that.
    const auto run = fault == "error" ? &LocalNodes::crash : &LocalNodes::run;
    (nodes.*run)(placement, options, [&](Checkpoints& checkpoints, const Communicator& ranks) {
      ::setenv("FAULT_AT", std::to_string(operation).c_str(), 1);
      ::setenv("FAULT_FOLDER", struck.c_str(), 1);
      MixedState mixed(ranks);
      try {
        checkpoints.restore_latest(mixed.state);
        for (const int step : {3, 4}) {
          checkpoints.save(step, mixed.at(step));
          if (fault != "copy" || !fs::exists(struck.string() + ".struck")) saved = step;
        }
        EXPECT_EQ(checkpoints.flush(), 4);
      } catch (const Error& error) {
        EXPECT_EQ(fault, "error");
        EXPECT_TRUE(mentions(error.what(), {nodes.shared().string(), "Input/output error"}));
      }
    });
    ::setenv("FAULT_FOLDER", "", 1);
    return world().all_reduce(saved, Reduction::max);
  }

  [[nodiscard]] std::int64_t step_in(const LocalNodes& nodes) const {
    std::int64_t step = -1;
    nodes.run(placement, options, [&](Checkpoints& checkpoints, const Communicator& ranks) {
      MixedState mixed(ranks);
      step = checkpoints.restore_latest(mixed.state).value_or(-1);
      EXPECT_TRUE(mixed.is_at(step));
      checkpoints.save(5, mixed.at(5));
    });
    EXPECT_EQ(names_in(nodes.shared()), std::vector<std::string>{"step-5"});
    for (const int node : placement) EXPECT_TRUE(nodes.files(node).empty());
    return step;
  }

  const std::string fault = GetParam();
  const std::vector<int> placement{0, 1, 2, 3};
  const CheckpointsOptions options{
      .keep_last = 1, .flush_every = 0, .parity = world().size() == 3, .incremental = true};
};

TEST_P(TierFaults, LeaveAWholeCheckpointThatIsNoOlder) {
  if (world().size() != 2 && world().size() != 3) GTEST_SKIP() << "it is for two and three ranks";
  std::string warnings;
  ::setenv("FAULT", fault.c_str(), 1);
  // Two nodes keep copies, and three parity. The shared folder is alike for both, and mostly rank
  // 0's.
  for (int rank = world().size() == 2 ? 0 : 2; rank < world().size(); ++rank) {
    ::setenv("FAULT_RANK", std::to_string(rank).c_str(), 1);
    int operation = 1;
    for (;; ++operation) {
      SCOPED_TRACE(::testing::Message() << "operation " << operation << " of rank " << rank);
      const LocalNodes nodes;
      prepare(nodes);
      // Only the local disk fills up, and that must not stop the job.
      const fs::path struck = fault == "full" ? nodes.local(rank) : nodes.root();
      const int saved = launch(nodes, struck, operation);
      if (!fs::exists(struck.string() + ".struck")) break;
      if (fault == "copy") {
        tamper([&] {
          fs::remove_all(struck);
          fs::rename(struck.string() + ".crashed", struck);
        });
      }
      EXPECT_GE(step_in(nodes), saved);
      warnings += nodes.warnings();
    }
    EXPECT_GT(operation, 15);
  }
  if (fault == "full" && world().rank() == 0) {
    EXPECT_TRUE(mentions(warnings, {"saving in the shared folder", "No space left"}));
  }
}

INSTANTIATE_TEST_SUITE_P(All, TierFaults, ::testing::Values("copy", "full", "error"));

}  // namespace
}  // namespace weft::test
