// Every file operation of a save is struck in turn, on each rank.

#include <cstdlib>

#include "checkpoint/sample_state.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/series.hpp"

namespace weft::test {
namespace {

/// The parameters are the fault; whether a series moves on, or else one checkpoint is replaced; and
/// whether that happens in the background.
class Faults : public ::testing::TestWithParam<std::tuple<const char*, bool, bool>> {
 protected:
  void save(const fs::path& place, int step) {
    if (is_series) {
      Checkpoints series(mesh, place, {.keep_last = 1});
      in_background ? series.start_save(step, sample.at(step)) : series.save(step, sample.at(step));
      return series.wait();
    }
    CheckpointWriter writer(world());
    in_background ? writer.start_save(place / "c", sample.at(step))
                  : writer.save(place / "c", sample.at(step));
    writer.wait();
  }

  /// The step that loads, whole.
  int step_in(const fs::path& place) {
    if (is_series) {
      Checkpoints(mesh, place).restore_latest(sample.at(0));
    } else {
      load_checkpoint(world(), place / "c", sample.at(0));
    }
    EXPECT_TRUE(sample.is_at(static_cast<int>(sample.step)));
    return static_cast<int>(sample.step);
  }

  /// Returns the message of the Error, if there is one.
  std::string save_with_fault(const fs::path& place, int operation) {
    ::setenv("FAULT_AT", std::to_string(operation).c_str(), 1);
    ::setenv("FAULT_FOLDER", place.c_str(), 1);
    std::string message;
    try {
      save(place, 2);
    } catch (const Error& error) {
      message = error.what();
    }
    world().barrier();
    ::setenv("FAULT_FOLDER", "", 1);
    world().require_same("the Error", message);
    return message;
  }

  const std::string fault = std::get<0>(GetParam());
  const bool is_series = std::get<1>(GetParam());
  const bool in_background = std::get<2>(GetParam());
  const Mesh mesh{runtime(), {{"dp", rest}}};
  SampleState sample;
};

TEST_P(Faults, LeaveTheOldOrTheNewCheckpointWhole) {
  ::setenv("FAULT", fault.c_str(), 1);
  for (int rank = 0; rank < world().size(); rank += std::max(world().size() - 1, 1)) {
    ::setenv("FAULT_RANK", std::to_string(rank).c_str(), 1);
    int operation = 1;
    int failures = 0;
    for (int newest = 1;; ++operation) {
      SCOPED_TRACE(::testing::Message() << "operation " << operation << " of rank " << rank);
      const SharedFolder folder;
      const fs::path place = folder / "run";
      save(place, 1);
      const std::string message = save_with_fault(place, operation);
      if (!fs::exists(folder / "run.struck")) break;

      if (fault == "copy") {
        const int after_crash = step_in(folder / "run.crashed");
        EXPECT_GE(after_crash, std::exchange(newest, after_crash));
      }
      const int step = step_in(place);
      EXPECT_TRUE(step == 2 || (step == 1 && !message.empty())) << step;
      if (!message.empty()) {
        ++failures;
        EXPECT_TRUE(mentions(
            message, {place.string(), fault == "full" ? "No space left" : "Input/output error"}));
      }
      save(place, 3);
      world().barrier();  // for rank 0 to unlock it
      EXPECT_EQ(names_in(place).size(), 1) << "stray files are left";
    }
    EXPECT_GT(operation, rank == 0 ? 15 : 4);
    EXPECT_EQ(failures >= 4, fault == "full" || fault == "error") << failures;
  }
}

INSTANTIATE_TEST_SUITE_P(All, Faults,
                         ::testing::Combine(::testing::Values("copy", "full", "error", "short"),
                                            ::testing::Bool(), ::testing::Bool()));

}  // namespace
}  // namespace weft::test
