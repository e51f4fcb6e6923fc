#include <csignal>
#include <fstream>

#include "cli/fixture.hpp"

namespace weft::test {
namespace {

class Interruption : public Training {
 protected:
  [[nodiscard]] std::int64_t newest_step() const {
    std::int64_t newest = -1;
    if (!fs::exists(out / "checkpoints")) return newest;
    for (const std::string& name : names_in(out / "checkpoints")) {
      if (name.starts_with("step-"))
        newest = std::max<std::int64_t>(newest, std::stol(name.substr(5)));
    }
    return newest;
  }

  /// The last step whose checkpoint got its name in the run that wrote `journal`, which is removed.
  [[nodiscard]] static std::int64_t last_step_saved(const fs::path& journal) {
    std::int64_t last = -1;
    std::ifstream lines(journal);
    for (std::string line; std::getline(lines, line);) {
      const std::string name = fs::path(line).filename();
      if (line.starts_with("rename") && name.starts_with("step-")) last = std::stol(name.substr(5));
    }
    fs::remove(journal);
    return last;
  }

  /// Long enough that it cannot finish while a test looks on.
  [[nodiscard]] Words endless(const Words& more = {"--checkpoint-every", "20"}) const {
    return train_on(corpus, Words{"--dim", "16", "--batch", "1", "--epochs", "100000"} + more);
  }

  void wait_for_progress(Job& job) const {
    const std::int64_t before = newest_step();
    job.wait_until([&] { return newest_step() > before; });
  }

  /// Expects the run to hold what one that was never interrupted holds at the same step.
  void expect_as_if_unbroken() const {
    const std::int64_t goal = newest_step() + 3;
    const auto manifest_after = [&](std::int64_t steps) {
      const Outcome outcome = run(2, endless({"--stop-after", std::to_string(steps)}));
      EXPECT_EQ(outcome.status, 0) << outcome.err;
      return read_file(out / "checkpoints" / ("step-" + std::to_string(goal)) / "manifest.json");
    };
    const std::string resumed = manifest_after(3);
    fs::remove_all(out);
    EXPECT_EQ(resumed, manifest_after(goal));  // which has the checksums of all the values
  }

  /// Strikes a run at each of its file operations in turn. After each, `check` sees the outcome,
  /// and then the same command must give the right vectors and leave no stray files.
  void strike_every_operation(int ranks, const Words& fault, int at_least,
                              const std::function<void(const Outcome&)>& check) const {
    const Words command = train_on(write_file(corpus, topical_text(200, 2)),
                                   {"--dim", "8", "--epochs", "1", "--sample", "0",
                                    "--checkpoint-every", "6", "--keep-last", "1"});
    const std::string expected = fresh_vectors(no_launcher, command);
    // Saves go on in the background, so the operations of two runs need not be in one order.
    const fs::path journal = folder / "journal";
    std::int64_t saved = -1;
    int operation = 1;
    for (;; ++operation) {
      SCOPED_TRACE(operation);
      const Outcome outcome =
          run(ranks, command,
              fault + Words{"LD_PRELOAD=" WEFT_FAULTS, "FAULT_FOLDER=" + out.string(),
                            "FAULT_AT=" + std::to_string(operation),
                            "FAULT_JOURNAL=" + journal.string()});
      if (!fs::remove(out.string() + ".struck")) break;
      check(outcome);
      saved = last_step_saved(journal);
      EXPECT_EQ(newest_step(), saved) << "a checkpoint was lost";
      EXPECT_EQ(vectors_after(run(no_launcher, command)), expected);
      EXPECT_EQ(names_in(out),
                (Words{"checkpoints", "data", "metrics.jsonl", "report.html", "vectors.bin"}));
      for (const std::string& name : names_in(out / "checkpoints")) {
        EXPECT_TRUE(name.starts_with("step-")) << name;
      }
      fs::remove_all(out);
    }
    EXPECT_GT(operation, at_least);
    EXPECT_GT(saved, 0);
  }
};

TEST_F(Interruption, AKillAtEveryFileOperationLosesNothing) {
  strike_every_operation(no_launcher, {"FAULT=kill"}, 40,
                         [](const Outcome& outcome) { EXPECT_EQ(outcome.status, 128 + SIGKILL); });
}

TEST_F(Interruption, AFullDiskAtEveryFileOperationLosesNothing) {
  strike_every_operation(no_launcher, {"FAULT=full"}, 40, [&](const Outcome& outcome) {
    if (fs::exists(out / "vectors.bin") && outcome.status == 0) {
      EXPECT_TRUE(mentions(outcome.err, {"warning: the metrics or the report", "No space left"}));
    } else {
      EXPECT_TRUE(fails(outcome, 1, {folder.path().string(), "No space left", "free some space"}));
    }
  });
}

TEST_F(Interruption, AFullDiskOnOneRankStopsAllWithOneMessage) {
  strike_every_operation(2, {"FAULT=full", "FAULT_RANK=1"}, 8, [&](const Outcome& outcome) {
    EXPECT_TRUE(fails(outcome, 1, {"rank 1: cannot ", out.string(), "No space left"}));
  });
}

TEST_F(Interruption, ASignalToAnyOneRankSavesAndExits75) {
  for (const auto& [number, rank] : {std::pair(SIGUSR1, 0U), {SIGTERM, 1U}, {SIGUSR1, 2U}}) {
    Job job(3, endless());
    wait_for_progress(job);
    ::kill(job.ranks().at(rank), number);
    const Outcome outcome = job.wait();
    EXPECT_EQ(outcome.status, 75) << outcome.err;
    EXPECT_TRUE(
        mentions(outcome.out, {"signal and saved at step " + std::to_string(newest_step())}));
  }
  expect_as_if_unbroken();
}

TEST_F(Interruption, ASignalToTheLauncherOrALoneProcessDoesToo) {
  for (const auto& [ranks, number] : {std::pair(2, SIGUSR1), {no_launcher, SIGINT}}) {
    Job job(ranks, endless());
    wait_for_progress(job);
    ::kill(job.launcher(), number);
    EXPECT_EQ(job.wait().status, 75);
  }
}

TEST_F(Interruption, KillingARankOrTheWholeJobLosesNothing) {
  for (const int ranks : {4, 2, 3}) {
    // It saves at every step, so the kill most likely lands in a save.
    Job job(ranks, endless({"--checkpoint-every", "1"}));
    wait_for_progress(job);
    const std::vector<pid_t> victims = job.ranks();
    if (ranks == 3) ::kill(job.launcher(), SIGKILL);
    for (const pid_t victim : victims) {
      if (ranks == 3 || victim == victims.at(ranks == 4 ? 0 : 1)) ::kill(victim, SIGKILL);
    }
    EXPECT_NE(job.wait().status, 0);
  }
  expect_as_if_unbroken();
}

TEST_F(Interruption, AFrozenRankEndsTheJobNamingTheOperation) {
  Job job(2, endless(), {"WEFT_TIMEOUT=3"});
  wait_for_progress(job);
  ::kill(job.ranks().at(1), SIGSTOP);
  const Outcome outcome = job.wait();
  EXPECT_NE(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.err, {"waited 3 s in ", " on group '", "WEFT_TIMEOUT"}));
}

}  // namespace
}  // namespace weft::test
