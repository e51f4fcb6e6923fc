#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/fixture.hpp"
#include "weft/core/detail/text/spelling.hpp"

namespace weft::test {
namespace {

using Json = nlohmann::json;
using namespace std::string_literals;

class Converting : public Training {
 protected:
  static Json json_from(int ranks, const Words& arguments) {
    const Outcome outcome = run(ranks, arguments + Words{"--json"});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Json::parse(outcome.out);
  }

  const fs::path samples = stored("checkpoint/data/foreign");
};

TEST_F(Converting, ARunResumesFromACheckpointThatWentThroughBothOtherFormats) {
  const std::string expected = fresh_vectors(no_launcher, train());
  ASSERT_EQ(run(2, train({"--stop-after", "9"})).status, 0);
  const fs::path step = out / "checkpoints/step-9";
  json_from(3, {"ckpt", "convert", out, folder / "dcp", "--to", "dcp"});
  json_from(no_launcher, {"ckpt", "convert", folder / "dcp", folder / "hf", "--to", "HF",
                          "--max-shard-size", "1K"});
  json_from(2, {"ckpt", "convert", folder / "hf", step, "--to", "weft", "--overwrite"});
  EXPECT_EQ(json_from(no_launcher, {"ckpt", "diff", step, folder / "dcp"})["equal"], true);
  const Outcome resumed = run(3, train());
  EXPECT_TRUE(mentions(resumed.out + resumed.err, {"step 9"}));
  EXPECT_EQ(vectors_after(resumed), expected);
}

TEST_F(Converting, OptionsApplyAndLossesAreTold) {
  const Words command{
      "ckpt",   "convert",       samples / "state.pt", out,        "--to",
      "hf",     "--include",     "model.t*, schedule", "--rename", "model.*=*,turned=x",
      "--cast", "torch.bfloat16"};
  const Outcome outcome = run(2, command);
  EXPECT_TRUE(mentions(outcome.err, {"left out 'schedule'"}));
  EXPECT_TRUE(mentions(outcome.out, {"(torch)", "(hf)", "2 tensors"}));
  EXPECT_EQ(
      json_from(no_launcher, {"ckpt", "info", out})["tensors"][1],
      Json::parse(R"({"key": "x", "type": "BF16", "shape": [8, 6], "pieces": 1, "bytes": 96})"));
  EXPECT_TRUE(fails(run(2, command), 2, {"exists", "overwrite"}));
  EXPECT_TRUE(
      json_from(no_launcher, command + Words{"--overwrite"})["left_out"].contains("schedule"));
}

TEST_F(Converting, MistakesAreExplained) {
  const Words command{"ckpt", "convert", samples / "dcp", out};
  EXPECT_TRUE(fails(run(no_launcher, command), 2, {"--to is required"}));
  EXPECT_TRUE(
      fails(run(no_launcher, command + Words{"--to", "gguf"}), 2, {"'gguf'", "weft, hf or dcp"}));
  EXPECT_TRUE(fails(run(no_launcher, command + Words{"--to", "hf", "--cast", "half"}), 2,
                    {"'half'", "bf16"}));
  EXPECT_TRUE(
      fails(run(no_launcher, command + Words{"--to", "hf", "--rename", "a"}), 2, {"has no '='"}));
  EXPECT_TRUE(fails(run(no_launcher, command + Words{"--to", "dcp", "--max-shard-size", "1G"}), 2,
                    {"--to hf"}));
  EXPECT_TRUE(
      fails(run(no_launcher, {"ckpt", "info", corpus}), 2, {"corpus.txt", "starts neither as"}));
}

TEST_F(Converting, AMegatronRunAndACachedModelStandForTheirNewest) {
  fs::create_directories(out);
  fs::copy(samples / "megatron_old", out / "iter_0000007");
  write_file(out / "latest_checkpointed_iteration.txt",
             "\xef\xbb\xbf"
             "7\r\n");
  const Json info = json_from(2, {"ckpt", "info", out});
  EXPECT_EQ(info["format"], "megatron");
  EXPECT_EQ(info["python_values"], Json::parse(R"({"args.none": null})"));

  const fs::path cached = folder / "models--a--b";
  fs::create_directories(cached / "snapshots/abc");
  fs::create_directories(cached / "refs");
  write_file(cached / "refs/main", "abc");
  fs::copy(samples / "hf", cached / "blobs");
  for (const std::string& name : names_in(cached / "blobs"))
    fs::create_symlink("../../blobs/" + name, cached / "snapshots/abc" / name);
  EXPECT_EQ(json_from(no_launcher, {"ckpt", "diff", cached, samples / "hf"})["equal"], true);
}

TEST_F(Converting, WhatCannotBeReadIsCalledNeitherEqualNorDifferent) {
  const fs::path path = samples / "unreadable.pt";
  const Outcome outcome = run(2, {"ckpt", "diff", path, path, "--json"});
  EXPECT_EQ(outcome.status, 1);
  const Json result = Json::parse(outcome.out);
  EXPECT_TRUE(result["equal"].is_null());
  EXPECT_EQ(result["differences"].size(), 0);
  EXPECT_EQ(result["not_compared"].size(), 8);
}

TEST_F(Converting, ObjectsAreCountedApartFromTensors) {
  const Json all = json_from(2, {"ckpt", "convert", samples / "dcp", out, "--to", "weft"});
  const Json some = json_from(2, {"ckpt", "convert", out, folder / "hf", "--to", "hf"});
  EXPECT_EQ(all["tensors"], some["tensors"]);
  EXPECT_GT(all["objects"], 0);
  EXPECT_EQ(all["objects"], some["left_out"].size());
  EXPECT_EQ(some["objects"], 0);
}

TEST_F(Converting, AKillOrAFullDiskAtEveryFileOperationLeavesTheOldOrTheNew) {
  const fs::path target = out / "target";
  const auto command = [&](const char* sample, const char* format) {
    return Words{"ckpt", "convert", samples / sample, target, "--overwrite", "--to", format};
  };
  const auto holds = [&](const char* sample) {
    return run(no_launcher, {"ckpt", "diff", samples / sample, target}).status == 0;
  };
  for (const auto& [format, fault] : {std::pair("hf", "kill"), {"dcp", "full"}, {"weft", "kill"}}) {
    int operation = 1;
    for (;; ++operation) {
      fs::remove(target / "config.json");
      ASSERT_EQ(run(no_launcher, command("hf_ranks", "dcp")).status, 0);
      EXPECT_EQ(names_in(out), Words{"target"});
      const Outcome outcome =
          run(no_launcher, command("hf", format),
              {"FAULT="s + fault, "LD_PRELOAD=" WEFT_FAULTS, "FAULT_FOLDER=" + out.string(),
               "FAULT_AT=" + std::to_string(operation)});
      if (!fs::remove(out.string() + ".struck")) break;
      EXPECT_TRUE(holds("hf") || (outcome.status != 0 && holds("hf_ranks"))) << format << operation;
    }
    EXPECT_GT(operation, 8);
  }
}

TEST_F(Converting, AKilledConversionGoesOnOnOtherRanks) {
  const auto has_synced_a_journal = [](const std::string& calls) {
    return std::ranges::any_of(detail::split_at(calls, '\n'), [](std::string_view call) {
      return call.starts_with("sync") && call.ends_with(".journal");
    });
  };
  const auto command = [&](const fs::path& target, const char* format) {
    return Words{"ckpt", "convert", samples / "dcp", target, "--to", format};
  };
  for (const char* format : {"weft", "hf", "dcp"}) {
    SCOPED_TRACE(format);
    const fs::path unbroken = folder / format;
    ASSERT_EQ(run(2, command(unbroken, format)).status, 0);
    // Rank 1 dies one file operation later each time, until some rank has recorded its work.
    const fs::path target = out / format;
    const fs::path calls = write_file(folder / "calls", "");
    for (int operation = 1; !has_synced_a_journal(read_file(calls)); ++operation) {
      const Outcome killed = run(2, command(target, format),
                                 {"FAULT=kill", "FAULT_RANK=1", "LD_PRELOAD="s + WEFT_FAULTS,
                                  "FAULT_FOLDER=" + out.string(), "FAULT_JOURNAL=" + calls.string(),
                                  "FAULT_AT=" + std::to_string(operation)});
      ASSERT_NE(killed.status, 0);
      ASSERT_TRUE(fs::remove(out.string() + ".struck"));
      ASSERT_FALSE(fs::exists(target));
    }
    const Outcome resumed = run(3, command(target, format));
    ASSERT_EQ(resumed.status, 0) << resumed.err;
    EXPECT_TRUE(mentions(resumed.err, {"resuming: ", "already converted"}));
    EXPECT_EQ(names_in(target), names_in(unbroken));
    for (const std::string& name : names_in(unbroken))
      EXPECT_TRUE(read_file(target / name) == read_file(unbroken / name)) << name;
    fs::remove_all(target);
    EXPECT_EQ(names_in(out), Words{});
  }
}

}  // namespace
}  // namespace weft::test
