// Local checkpoints and increments in weft train and weft ckpt.

#include <csignal>
#include <nlohmann/json.hpp>

#include "cli/fixture.hpp"

namespace weft::test {
namespace {

using Json = nlohmann::json;

// Takes the nodes' folder, the local folder and a letter for each rank's node. In the rank's own
// mount namespace, its node's folder is at the local path and those of the others are hidden.
constexpr const char* on_node = R"(
  node=$(echo "$2" | cut -c $((${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-0}} + 1)))
  mkdir -p "$0/$node" "$1" && mount --bind "$0/$node" "$1" && mount -t tmpfs none "$0" || exit 99
  shift 2
  WEFT_FAILURE_GROUP=$node exec "$@")";

class Tiers : public Training {
 protected:
  /// Its steps change few of the rows.
  [[nodiscard]] Words endless(const Words& more) const {
    return train_on(many_words, Words{"--dim", "16", "--batch", "1", "--epochs", "100000",
                                      "--tokenizer", "whitespace", "--min-count", "1"} +
                                    more);
  }

  /// Expects the run's newest checkpoint to be that of a plain run on one rank.
  void expect_as_if_unbroken(std::int64_t step) const {
    const fs::path broken = folder / "broken";
    fs::rename(out, broken);
    ASSERT_EQ(run(no_launcher, endless({"--stop-after", std::to_string(step)})).status, 0);
    const Outcome compared = run(no_launcher, {"ckpt", "diff", broken, out});
    EXPECT_EQ(compared.status, 0) << compared.out << compared.err;
    fs::remove_all(out);
    fs::rename(broken, out);
  }

  const fs::path nodes = folder / "nodes";
  const fs::path local = folder / "local";
  const fs::path series = out / "checkpoints";
  const fs::path many_words = write_file(folder / "items.txt", [] {
    std::string text;
    for (int word = 0; word < 20'000; ++word)
      text += std::to_string(word) + (word % 10 == 9 ? '\n' : ' ');
    return text;
  }());
};

class TiersOnNodes : public Tiers {
 protected:
  void SetUp() override {
    const Outcome trial = start("a", {"--version"}).wait();
    if (trial.status != 0) GTEST_SKIP() << "no mount namespaces here: " << trial.err;
  }

  [[nodiscard]] Job start(const std::string& placement, const Words& arguments) const {
    return {
        placement.size() == 1 ? no_launcher : static_cast<int>(placement.size()),
        Words{"--mount", "sh", "-c", on_node, nodes, local, placement, WEFT_PROGRAM} + arguments,
        {"WEFT_LOCAL_DIR=" + local.string()},
        "unshare"};
  }

  [[nodiscard]] int saves() const {
    if (!fs::exists(out / "metrics.jsonl")) return 0;
    const std::string metrics = read_file(out / "metrics.jsonl");
    int count = 0;
    for (std::size_t at = 0; (at = metrics.find(R"("event":"save")", at + 1)) != std::string::npos;)
      ++count;
    return count;
  }

  /// Kills a job that has made some local checkpoints, and flushed none. It must have `said`
  /// these phrases.
  void crash(const std::string& placement, const Words& more, Phrases said = {}) const {
    const int before = saves();
    Job job =
        start(placement, endless(Words{"--checkpoint-every", "2", "--flush-every", "0"} + more));
    job.wait_until([&] { return saves() >= before + 4; });
    for (const pid_t rank : job.ranks()) ::kill(rank, SIGKILL);
    EXPECT_TRUE(mentions(job.wait().err, said));
  }
};

TEST_F(TiersOnNodes, ARunGoesOnAfterEachLossOnOtherRanksAndNewNodes) {
  crash("aabc", {"--incremental", "--keep-last", "5"});
  fs::remove_all(nodes / "a");
  // With only local checkpoints, the run still owns its data and its settings.
  const Outcome other_text = start("b", train_on(corpus)).wait();
  EXPECT_TRUE(fails(other_text, 2, {(out / "data").string()}));
  crash("dcb", {"--parity"}, {"--keep-last stays 5", "from the local tier", "resuming from step"});
  fs::remove_all(nodes / "c");

  const Outcome last =
      start("bede", endless({"--mesh", "dp=2,ep=2", "--stop-after", "3", "--json"})).wait();
  ASSERT_EQ(last.status, 0) << last.err;
  EXPECT_TRUE(mentions(last.err, {"from the local tier"}));
  const std::int64_t step = Json::parse(last.out)["step"];
  EXPECT_GE(step, 6 + 6 + 3);
  EXPECT_EQ(names_in(series), Words{"step-" + std::to_string(step)});
  for (const char* node : {"b", "d", "e"}) EXPECT_EQ(names_in(nodes / node), Words{}) << node;
  expect_as_if_unbroken(step);
}

TEST_F(TiersOnNodes, FlushAfterACrashCopiesWhatIsLeftAndPrunesNothing) {
  const Words earlier{"--checkpoint-every", "1", "--keep-last", "0", "--stop-after", "5"};
  ASSERT_EQ(run(no_launcher, endless(earlier)).status, 0);
  crash("abc", {"--incremental"});
  fs::remove_all(nodes / "b");

  const Outcome elsewhere = start("z", {"ckpt", "flush", series}).wait();
  EXPECT_TRUE(mentions(elsewhere.out, {"nothing to flush", "step-5"})) << elsewhere.err;
  const Outcome flushed = start("ca", {"ckpt", "flush", out / ".", "--json"}).wait();
  ASSERT_EQ(flushed.status, 0) << flushed.err;
  const Json report = Json::parse(flushed.out);
  EXPECT_EQ(report["flushed"], true);
  EXPECT_GE(report["step"], 10);
  EXPECT_TRUE(fs::exists(series / "step-1"));
  fs::remove_all(nodes);
  expect_as_if_unbroken(report["step"]);
}

TEST_F(Tiers, TheCommandsUnderstandAChainAndNameADamagedLink) {
  const Words chained{"--incremental", "--checkpoint-every", "1", "--stop-after", "4"};
  ASSERT_EQ(run(2, endless(chained)).status, 0);
  const Json info = Json::parse(run(no_launcher, {"ckpt", "info", out, "--json"}).out);
  EXPECT_EQ(info["earlier_links"],
            (Words{series / "step-1", series / "step-2", series / "step-3"}));
  EXPECT_TRUE(mentions(run(no_launcher, {"ckpt", "info", out}).out, {"step-1  its base"}));
  EXPECT_EQ(run(no_launcher, {"ckpt", "verify", out}).status, 0);
  expect_as_if_unbroken(4);
  const fs::path whole = folder / "whole";
  ASSERT_EQ(run(3, {"ckpt", "convert", out, whole, "--to", "weft"}).status, 0);
  EXPECT_EQ(run(no_launcher, {"ckpt", "diff", whole, out}).status, 0);

  // Four folders are what the default keeps of this chain, so they suggest no other --keep-last.
  fs::remove(out / "metrics.jsonl");
  const Outcome unrecorded = run(no_launcher, endless({"--stop-after", "1"}));
  EXPECT_EQ(unrecorded.status, 0);
  EXPECT_FALSE(mentions(unrecorded.err, {"all are kept"}));

  const fs::path file = series / "step-2/rank-00001-0.safetensors";
  flip_bit(file, fs::file_size(file) - 1);
  const Outcome damaged = run(no_launcher, {"ckpt", "verify", series / "step-4"});
  EXPECT_EQ(damaged.status, 1);
  EXPECT_TRUE(mentions(damaged.out, {"step-2/rank-00001-0.safetensors"}));
  fs::remove_all(series / "step-2");
  EXPECT_TRUE(fails(run(no_launcher, {"ckpt", "diff", series / "step-4", whole}), 1, {"step-2"}));
}

TEST_F(Tiers, ADivergedRunKeepsWhatItWouldWithoutThem) {
  const Words diverging = train_on(write_file(corpus, topical_text(600)),
                                   {"--dim", "8", "--epochs", "1", "--rate", "500",
                                    "--checkpoint-every", "1", "--keep-last", "1"});
  ASSERT_TRUE(fails(run(no_launcher, diverging), 1, {"diverged"}));
  const Words kept = names_in(series);
  ASSERT_FALSE(kept.empty());
  fs::remove_all(out);
  ASSERT_TRUE(fails(run(no_launcher, diverging + Words{"--local-dir", local}), 1, {"diverged"}));
  EXPECT_EQ(names_in(series), kept);
  EXPECT_EQ(names_in(local), Words{});
}

TEST_F(Tiers, AFinishedRunForgetsTheNodesOfALaunchThatCrashedAtItsEnd) {
  ASSERT_EQ(run(no_launcher, train({})).status, 0);
  const Words finished = names_in(series);
  fs::copy(stored("released/data/tiers-v1/shared/local-history"), series);
  ASSERT_EQ(run(no_launcher, train({"--local-dir", local})).status, 0);
  EXPECT_EQ(names_in(series), finished);
}

TEST_F(Tiers, WhatWouldDoNothingIsRefusedAndMakesNoFolder) {
  EXPECT_TRUE(fails(run(no_launcher, train({"--parity"})), 2, {"--parity", "--local-dir"}));
  EXPECT_TRUE(fails(run(no_launcher, train({"--flush-every", "3"}), {"WEFT_LOCAL_DIR="}), 2,
                    {"--flush-every", "--local-dir"}));
  EXPECT_TRUE(fails(run(no_launcher, {"ckpt", "flush", out}), 2, {"--local-dir"}));
  const Words flush{"ckpt", "flush", out, "--local-dir", local};
  EXPECT_TRUE(fails(run(no_launcher, flush), 2, {"does not exist"}));
  EXPECT_FALSE(fs::exists(out));
  fs::create_directory(out);
  EXPECT_TRUE(fails(run(no_launcher, flush), 2, {"no step-N folders"}));
  EXPECT_EQ(names_in(out), Words{});
}

}  // namespace
}  // namespace weft::test
