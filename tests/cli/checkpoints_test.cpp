// weft ckpt, weft bench checkpoint and weft bench tiers.

#include <nlohmann/json.hpp>

#include "cli/fixture.hpp"

namespace weft::test {
namespace {

using Json = nlohmann::json;
using CheckpointCommands = Training;

TEST_F(CheckpointCommands, InspectVerifyAndCompareRunsOfAnySharding) {
  const fs::path other = folder / "other";
  ASSERT_EQ(run(4, train({"--stop-after", "9", "--mesh", "dp=2,ep=2"})).status, 0);
  fs::rename(out, other);
  ASSERT_EQ(run(3, train({"--stop-after", "9", "--checkpoint-every", "1", "--keep-last", "2",
                          "--keep-every", "3"}))
                .status,
            0);
  EXPECT_EQ(names_in(out / "checkpoints"), (Words{"step-3", "step-6", "step-8", "step-9"}));

  const Json info = Json::parse(run(2, {"ckpt", "info", other, "--json"}).out);
  EXPECT_EQ(info["ranks"], 4);
  EXPECT_EQ(info["tensors"][1]["key"], "model.input.weight");
  EXPECT_EQ(info["tensors"][1]["pieces"], 4) << "both replicas write";
  EXPECT_EQ(info["common"]["loader.position"], 45);
  EXPECT_TRUE(mentions(run(no_launcher, {"ckpt", "info", out / "checkpoints"}).out,
                       {"step-9", "3 ranks", "F32", ", 24]"}));

  EXPECT_EQ(run(2, {"ckpt", "diff", out, other}).status, 0);
  const Outcome unequal = run(3, {"ckpt", "diff", out, out / "checkpoints/step-8"});
  EXPECT_EQ(unequal.status, 1);
  EXPECT_TRUE(mentions(unequal.out, {"45 against 40", "model.input.weight", "elements differ"}));

  EXPECT_EQ(run(2, {"ckpt", "verify", out, other}).status, 0);
  flip_bit(out / "checkpoints/step-9/rank-00000-0.safetensors", 5000);
  fs::remove(out / "checkpoints/step-9/rank-00002-0.safetensors");
  fs::remove(out / "checkpoints/step-8/manifest.json");
  const Outcome damaged =
      run(2, {"ckpt", "verify", out, out / "checkpoints/step-8", other, "--json"});
  EXPECT_EQ(damaged.status, 1);
  const Json results = Json::parse(damaged.out);
  EXPECT_EQ(results[0]["faults"].size(), 2);
  EXPECT_TRUE(mentions(results[1]["faults"][0].get<std::string>(), {"manifest.json"}));
  EXPECT_EQ(results[2]["whole"], true);
}

TEST_F(CheckpointCommands, RefuseWhatIsNoCheckpoint) {
  EXPECT_TRUE(fails(run(2, {"ckpt", "info", folder.path()}), 2, {"not a checkpoint"}));
  EXPECT_TRUE(fails(run(2, {"ckpt", "verify", folder / "absent"}), 2, {"does not exist"}));
  EXPECT_TRUE(
      fails(run(2, {"ckpt", "verify", corpus}), 2, {"corpus.txt", "neither as safetensors"}));
  EXPECT_TRUE(fails(run(2, {"ckpt", "diff", out}), 2, {"two checkpoints"}));
}

TEST_F(CheckpointCommands, BenchChecksWhatItLoadsAndCleansUp) {
  const Outcome outcome = run(3, {"bench", "checkpoint", "--dir", folder.path(), "--bytes", "1M",
                                  "--tensors", "4", "--rounds", "1"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(mentions(outcome.out, {"1.0 MiB in 4 tensors", "load rows as columns"}));
  EXPECT_EQ(names_in(folder.path()), Words{"corpus.txt"});
}

TEST_F(CheckpointCommands, BenchOfTiersChecksWhatItRestoresAndCleansUp) {
  const Outcome outcome =
      run(3, {"bench", "tiers", "--dir", folder.path(), "--local-dir", folder.path(), "--bytes",
              "64K", "--tensors", "2", "--rows", "1000", "--dim", "4", "--rounds", "1"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(mentions(outcome.out, {"3 failure groups", "each rank stands for one", "with parity",
                                     "restore on 2 of 3 ranks", "increment", "rows as columns"}));
  EXPECT_EQ(names_in(folder.path()), Words{"corpus.txt"});
}

}  // namespace
}  // namespace weft::test
