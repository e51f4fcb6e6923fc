// What a command may replace, beside other jobs and on the file systems of clusters.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "cli/fixture.hpp"
#include "support/tokens.hpp"

namespace weft::test {
namespace {

class Ownership : public Training {
 protected:
  static Outcome weft(const Words& arguments, const Words& environment = {}) {
    return run(no_launcher, arguments, environment);
  }

  static Words on_node(const std::string& name, const std::string& flock = "local") {
    return {"LD_PRELOAD=" WEFT_CLUSTER_FILES, "CLUSTER_NODE=" + name, "CLUSTER_FLOCK=" + flock};
  }

  /// The names and contents of all that is in the run.
  [[nodiscard]] std::map<fs::path, std::string> snapshot() const {
    std::map<fs::path, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(out))
      files[entry.path()] =
          entry.is_regular_file() ? detail::checksum(read_file(entry.path())) : "";
    return files;
  }

  [[nodiscard]] Words endless() const {
    return train_on(
        corpus, {"--dim", "8", "--batch", "1", "--epochs", "100000", "--checkpoint-every", "50"});
  }

  void stall_after_a_save(Job& job) const {
    job.wait_until([&] {
      return fs::exists(out / "metrics.jsonl") &&
             mentions(read_file(out / "metrics.jsonl"), {"\"step\":100,"});
    });
    ::kill(job.launcher(), SIGSTOP);
  }

  [[nodiscard]] fs::path new_pipe() const {
    EXPECT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
    return folder / "pipe";
  }

  /// Returns a descriptor to read it by.
  static int filled(const fs::path& pipe) {
    const int reader = ::open(pipe.c_str(), O_RDWR | O_NONBLOCK);
    while (::write(reader, "full", 4) > 0) {
    }
    return reader;
  }

  [[nodiscard]] bool has_partial_output() const {
    return names_in(folder.path()).front().find("weft-partial") != std::string::npos;
  }
};

TEST_F(Ownership, AJobWhoseFolderWasMovedLeavesTheNewRunAlone) {
  Job first(no_launcher, endless());
  stall_after_a_save(first);
  fs::rename(out, folder / "old");
  ASSERT_EQ(weft(train()).status, 0);
  const auto before = snapshot();
  ::kill(first.launcher(), SIGCONT);
  EXPECT_TRUE(fails(first.wait(), 1, {"moved, removed or taken over"}));
  EXPECT_EQ(snapshot(), before);
  EXPECT_EQ(weft({"ckpt", "verify", folder / "old"}).status, 0);
}

TEST_F(Ownership, AJobThatStallsOnAnotherNodeLosesTheFolderAndWritesNoMore) {
  Job first(no_launcher, endless(), on_node("a"));
  stall_after_a_save(first);
  const Outcome second = weft(endless() + Words{"--stop-after", "120"}, on_node("b"));
  EXPECT_EQ(second.status, 0);
  EXPECT_TRUE(mentions(second.err, {"waiting for another job (process ", "resuming from step"}));
  const auto before = snapshot();
  ::kill(first.launcher(), SIGCONT);
  EXPECT_TRUE(fails(first.wait(), 1, {"taken over"}));
  EXPECT_EQ(snapshot(), before);
}

TEST_F(Ownership, OfTwoPacksOnTwoNodesTheLaterIsRefusedAtItsCommit) {
  const fs::path pipe = new_pipe();
  for (const char* flock : {"local", "nfs"}) {
    Job first(no_launcher, {"data", "pack", pipe, "--out", out}, on_node("a", flock));
    first.wait_until([&] { return has_partial_output(); });
    const Outcome second = weft({"data", "pack", corpus, "--out", out}, on_node("b", flock));
    EXPECT_TRUE(mentions(second.err, {"warning", "another node, so it stays"}));
    EXPECT_TRUE(has_partial_output());
    const auto before = snapshot();
    std::ofstream(pipe) << topical_text(500);
    EXPECT_TRUE(fails(first.wait(), 2, {"other data", "would delete it"}));
    EXPECT_EQ(snapshot(), before);
    EXPECT_FALSE(has_partial_output());
    fs::remove_all(out);
  }
}

TEST_F(Ownership, AFolderThatTheUserMadeIsFilledFromWithin) {
  ASSERT_EQ(weft(train({"--stop-after", "1"})).status, 0);
  const fs::path made = folder / "made";
  for (const Words& command :
       {Words{"data", "pack", corpus, "--out", made, "--overwrite", "--tokenizer"},
        Words{"ckpt", "convert", out, made, "--overwrite", "--to"}}) {
    fs::create_directory(made);
    const bool has_group = ::chown(made.c_str(), static_cast<uid_t>(-1), 4321) == 0;
    const bool has_attribute = ::setxattr(made.c_str(), "user.stripes", "4", 1, 0) == 0;
    ASSERT_EQ(::chmod(made.c_str(), 02750), 0);
    struct stat before {};
    struct stat after {};
    ::stat(made.c_str(), &before);
    for (const std::string& choice :
         command[0] == "data" ? Words{"words", "bytes"} : Words{"weft", "hf"}) {
      const Outcome outcome = run(2, command + Words{choice},
                                  {"LD_PRELOAD=" WEFT_CLUSTER_FILES,
                                   "CLUSTER_PROJECT=" + made.string(), "CLUSTER_SHARED=model"});
      EXPECT_EQ(outcome.status, 0) << outcome.err;
      EXPECT_EQ(weft({command[0], "verify", made}).status, 0);
      ::stat(made.c_str(), &after);
      EXPECT_EQ(std::pair(after.st_ino, after.st_mode), std::pair(before.st_ino, before.st_mode));
      ::stat((made / names_in(made).front()).c_str(), &after);
      EXPECT_EQ(after.st_gid == 4321, has_group);
      EXPECT_EQ(::getxattr(made.c_str(), "user.stripes", nullptr, 0) == 1, has_attribute);
    }
    EXPECT_EQ(names_in(made).size(), command[0] == "data" ? 2 : 1);
    fs::remove_all(made);
  }
}

TEST_F(Ownership, TrainingReplacesOnlyItsOwnPackVectorsAndReport) {
  const fs::path other = write_file(folder / "other.txt", topical_text(900, 3));
  ASSERT_EQ(weft({"data", "pack", other, "--out", out / "data"}).status, 0);
  auto before = snapshot();
  EXPECT_TRUE(fails(weft(train()), 2, {"other data", "move it away"}));
  EXPECT_EQ(snapshot(), before);

  fs::remove_all(out / "data");
  write_file(out / "vectors.bin", "the user's");
  write_file(out / "report.html", "the user's");
  before = snapshot();
  EXPECT_TRUE(fails(weft(train()), 2, {"would write to", "vectors.bin"}));
  EXPECT_EQ(snapshot(), before);

  fs::rename(out / "vectors.bin", out / "metrics.jsonl");
  write_file(out / "metrics.jsonl", "{\"loss\": 1}\n");
  EXPECT_TRUE(fails(weft(train()), 2, {"would write to", "metrics.jsonl"}));
  fs::remove(out / "metrics.jsonl");
  ASSERT_EQ(weft(train({"--stop-after", "1"})).status, 0);
  write_file(out / "vectors.bin", "the user's");
  EXPECT_TRUE(fails(weft(train()), 2, {"would write to", "vectors.bin"}));
  fs::remove(out / "vectors.bin");
  EXPECT_TRUE(mentions(weft(train()).err, {"report.html' is not a report of Weft's"}));
  EXPECT_EQ(read_file(out / "report.html"), "the user's");
  fs::remove_all(out / "checkpoints");
  before = snapshot();
  EXPECT_TRUE(fails(weft(train_on(other, {"--batch", "100000"})), 2, {"one step"}));
  EXPECT_EQ(snapshot(), before);
  EXPECT_TRUE(mentions(weft(train_on(other, {"--dim", "8"})).err, {"was packed anew"}));
}

TEST_F(Ownership, TrainingSparesAPackOrVectorsThatCameWhileItRan) {
  const fs::path pipe = new_pipe();
  const auto train_while = [&](const std::function<void()>& meanwhile) {
    Job job(no_launcher, train_on(pipe, {"--dim", "8"}));
    job.wait_until([&] { return job.has_said("waiting for input"); });
    meanwhile();
    std::ofstream(pipe) << topical_text(500);
    return job.wait();
  };
  EXPECT_TRUE(fails(train_while([&] { write_file(out / "vectors.bin", "the user's"); }), 2,
                    {"something else wrote"}));
  EXPECT_EQ(read_file(out / "vectors.bin"), "the user's");

  fs::remove_all(out / "checkpoints");
  const Words pack{"data", "pack", corpus, "--out", out / "data", "--tokenizer", "bytes"};
  EXPECT_TRUE(fails(train_while([&] { EXPECT_EQ(weft(pack + Words{"--overwrite"}).status, 0); }), 2,
                    {"something else changed"}));
  EXPECT_TRUE(mentions(weft(pack).out, {"already packed"}));
}

TEST_F(Ownership, ARefusedLaunchChangesNothing) {
  EXPECT_TRUE(fails(weft(train_on(corpus, {"--batch", "100000"})), 2, {"one step"}));
  EXPECT_FALSE(fs::exists(out));
  ASSERT_EQ(weft(train({"--stop-after", "5"})).status, 0);
  fs::remove_all(out / "data");
  const auto before = snapshot();
  EXPECT_TRUE(fails(run(2, train({"--documents", "file"})), 2, {"cannot resume"}));
  EXPECT_EQ(snapshot(), before);
  EXPECT_TRUE(mentions(weft(train({"--stop-after", "1"})).err, {"resuming from step 5"}));
}

TEST_F(Ownership, ALaunchKeepsWhatTheOneBeforeMeantToKeep) {
  const auto kept_after = [&](const Words& more) {
    EXPECT_EQ(weft(train(Words{"--checkpoint-every", "1", "--stop-after", "2"} + more)).status, 0);
    return names_in(out / "checkpoints").size();
  };
  EXPECT_EQ(kept_after({"--keep-last", "0"}), 2);
  EXPECT_EQ(kept_after({}), 4);
  EXPECT_EQ(kept_after({}), 6);
  fs::remove(out / "metrics.jsonl");
  EXPECT_EQ(kept_after({}), 8);
  EXPECT_EQ(kept_after({"--keep-last", "1", "--keep-every", "2"}), 5);
  EXPECT_EQ(kept_after({}), 7) << "2, 4, 6 and 8, and the last three";
}

TEST_F(Ownership, AStopSignalToAnyRankEndsAWaitForAPipeOrALock) {
  const auto stop_while_waiting = [&](const Words& arguments, const char* subject) {
    Job job(2, arguments);
    job.wait_until([&] { return job.has_said(subject); });
    ::kill(job.ranks().at(1), SIGTERM);
    EXPECT_TRUE(fails(job.wait(), 75, {"stopped while"}));
  };
  stop_while_waiting({"data", "pack", new_pipe(), "--out", out}, "waiting for input from");
  EXPECT_FALSE(has_partial_output());
  Job owner(no_launcher, endless());
  stall_after_a_save(owner);
  stop_while_waiting(endless(), "waiting for another job");
}

TEST_F(Ownership, AStopSignalEndsAWaitForAReaderThatHasStalled) {
  const fs::path pipe = new_pipe();
  const int reader = filled(pipe);
  Job job(no_launcher, Words{"-c", R"(exec "$@" >"$0" 2>&1)", pipe, WEFT_PROGRAM} + endless(), {},
          "sh");
  job.wait_until([&] { return fs::exists(out / "data"); });
  ::kill(job.launcher(), SIGTERM);
  EXPECT_EQ(job.wait().status, 75);
  ::close(reader);
}

TEST_F(Ownership, ACheckpointThatIsPrunedDuringVerifyIsNotCalledDamaged) {
  ASSERT_EQ(weft(train({"--stop-after", "1"})).status, 0);
  const fs::path pipe = new_pipe();
  const int reader = filled(pipe);  // which holds it up after the first path
  Job job(no_launcher,
          {"-c", R"(exec "$@" >"$0")", pipe, WEFT_PROGRAM, "ckpt", "verify",
           stored("checkpoint/data/foreign/hf"), out},
          {}, "sh");
  job.wait_until([&] { return job.has_said("no checksums"); });
  fs::remove_all(out / "checkpoints/step-1");
  std::string text(1 << 20, '\0');
  EXPECT_GT(::read(reader, text.data(), text.size()), 0);
  EXPECT_EQ(job.wait().status, 1);
  text.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::read(reader, text.data(), text.size()), 0)));
  EXPECT_TRUE(mentions(text, {"step-1: removed or moved"}));
  ::close(reader);
}

TEST_F(Ownership, AnInputThatChangesWhileItIsPackedIsAnError) {
  const fs::path pipe = new_pipe();
  Job job(no_launcher, {"data", "pack", corpus, pipe, "--out", out});
  job.wait_until([&] { return has_partial_output(); });
  fs::resize_file(corpus, 100);
  std::ofstream(pipe) << topical_text(500);
  EXPECT_TRUE(fails(job.wait(), 1, {"corpus.txt", "to 100 bytes while"}));
  EXPECT_FALSE(fs::exists(out));
}

}  // namespace
}  // namespace weft::test
