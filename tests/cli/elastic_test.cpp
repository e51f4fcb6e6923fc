#include "cli/fixture.hpp"

namespace weft::test {
namespace {

using Elastic = Training;

// Every build gives these bytes: any Kokkos, compiler, optimisation level and processor. A change
// to them breaks the resuming of stored runs, so it needs a new "method" in the trainer.
constexpr std::string_view reference_vectors = "caada195f0d75a5d";

TEST_F(Elastic, AnyNumberOfRanksGivesTheSameBytes) {
  for (const int ranks : {no_launcher, 1, 2, 3, 4}) {
    EXPECT_EQ(fresh_vectors(ranks, train()), reference_vectors) << ranks << " ranks";
  }
}

TEST_F(Elastic, AnyMeshGivesTheSameBytes) {
  EXPECT_EQ(fresh_vectors(4, train({"--mesh", "dp=2,ep=2"})), reference_vectors);
  EXPECT_EQ(fresh_vectors(4, train({"--mesh", "ep=2,dp=rest"})), reference_vectors);
  EXPECT_EQ(fresh_vectors(3, train({"--mesh", "dp=3"})), reference_vectors);
}

TEST_F(Elastic, AnyNodesAndLevelsGiveTheSameBytes) {
  for (const auto& [ranks, levels] : {std::pair(4, "1"), std::pair(3, "2"), std::pair(4, "Auto")}) {
    EXPECT_EQ(fresh_vectors(
                  ranks, train(),
                  {"LD_PRELOAD=" WEFT_TWO_NODES, std::string("WEFT_EXCHANGE_LEVELS=") + levels}),
              reference_vectors);
  }
  EXPECT_TRUE(fails(run(2, train(), {"WEFT_EXCHANGE_LEVELS=3"}), 2,
                    {"WEFT_EXCHANGE_LEVELS is '3'", "auto"}));
}

TEST_F(Elastic, AnySimdWidthGivesTheSameBytes) {
  for (const std::string level : {"avx2", "sse4", "plain", "off"})
    EXPECT_EQ(fresh_vectors(2, train(), {"WEFT_SIMD=" + level}), reference_vectors) << level;
}

TEST_F(Elastic, AnyNumberOfThreadsGivesTheSameBytes) {
  if (run(no_launcher, {"--version"}).out.find("OpenMP") == std::string::npos) {
    GTEST_SKIP() << "this Kokkos does not run kernels on OpenMP";
  }
  for (const std::string threads : {"1", "2", "3", "10"}) {
    const Outcome outcome = run(no_launcher, train(), {"OMP_NUM_THREADS=" + threads});
    EXPECT_TRUE(mentions(outcome.err, {"OpenMP, " + threads + " thread"}));
    EXPECT_EQ(vectors_after(outcome), reference_vectors);
    fs::remove_all(out);
  }
  EXPECT_EQ(fresh_vectors(2, train(), {"OMP_NUM_THREADS=2"}), reference_vectors);
  EXPECT_EQ(fresh_vectors(no_launcher, train(), {"OMP_NUM_THREADS=2", "WEFT_SIMD=off"}),
            reference_vectors);
}

TEST_F(Elastic, StopsOnFourRanksGoesOnOnOneAndFinishesOnThree) {
  Outcome outcome = run(4, train({"--stop-after", "17"}));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.out, {"saved at step 17 of"}));
  outcome = run(1, train({"--stop-after", "30"}));
  EXPECT_TRUE(mentions(outcome.err, {"resuming from step 17"}));
  EXPECT_TRUE(mentions(outcome.out, {"saved at step 47 of"}));
  EXPECT_FALSE(fs::exists(out / "vectors.bin"));
  EXPECT_EQ(vectors_after(run(3, train())), reference_vectors);

  fs::remove(out / "vectors.bin");
  EXPECT_EQ(vectors_after(run(2, train())), reference_vectors) << "a finished run writes them anew";
}

TEST_F(Elastic, PackedAndCompressedDataGiveTheSameBytes) {
  const fs::path packed = folder / "packed";
  write_file(corpus, gzipped(read_file(corpus)));
  const Outcome packing = run(3, {"data", "pack", corpus, "--out", packed, "--chunk-size", "999"});
  EXPECT_TRUE(mentions(packing.out, {"3000 documents", "vocabulary of 160"}));
  EXPECT_EQ(run(2, train({"--stop-after", "9"})).status, 0);
  Words on_packed = train();
  on_packed[2] = packed;
  EXPECT_EQ(vectors_after(run(2, on_packed)), reference_vectors);
}

TEST_F(Elastic, ResumingWithOtherSettingsIsRefused) {
  ASSERT_EQ(run(2, train({"--stop-after", "5"})).status, 0);
  const auto refuses = [&](const Words& arguments, Phrases phrases) {
    return fails(run(no_launcher, arguments), 2, phrases);
  };
  EXPECT_TRUE(fails(run(3, train_on(corpus)), 2,
                    {"dim was 24, and is now 128", "epochs was 3, and is now 5", "batch was 5"}));
  EXPECT_TRUE(refuses(train({"--seed", "2"}), {"seed was 1, and is now 2"}));
  EXPECT_TRUE(refuses(train({"--rate", "0.1"}), {"rate was", "now 0.1"}));
  EXPECT_TRUE(refuses(train({"--window", "2"}), {"window was 5"}));
  EXPECT_TRUE(refuses(train({"--negatives", "2"}), {"negatives was 5"}));
  EXPECT_TRUE(refuses(train({"--sample", "0"}), {"sample was 0.001"}));
  EXPECT_TRUE(refuses(train({"--min-count", "2"}), {"min-count was 5"}));
  EXPECT_TRUE(refuses(train({"--tokenizer", "whitespace"}), {"tokenizer was words"}));
  EXPECT_EQ(vectors_after(run(2, train())), reference_vectors);
}

TEST_F(Elastic, VectorsOfAnEarlierRunAreNamed) {
  ASSERT_EQ(run(2, train()).status, 0);
  fs::remove_all(out / "checkpoints");
  EXPECT_TRUE(mentions(run(2, train({"--stop-after", "1"})).err, {"vectors.bin", "earlier run"}));
}

TEST_F(Elastic, ResumingWithOtherDataIsRefused) {
  ASSERT_EQ(run(2, train({"--stop-after", "5"})).status, 0);
  const std::string original = read_file(corpus);
  write_file(corpus, original + "aoa aob\n");
  EXPECT_TRUE(fails(run(2, train()), 2, {"corpus.txt' is not what was"}));
  fs::remove_all(out / "data");
  EXPECT_TRUE(fails(run(2, train()), 2, {"loader.data was", "tokens"}));
  write_file(corpus, original);
  EXPECT_EQ(vectors_after(run(2, train())), reference_vectors);
}

TEST_F(Elastic, ADamagedCheckpointCostsOnlyItsSteps) {
  ASSERT_EQ(run(2, train({"--stop-after", "20", "--checkpoint-every", "10"})).status, 0);
  flip_bit(out / "checkpoints/step-20/rank-00001-0.safetensors", 5000);
  const Outcome outcome = run(3, train());
  EXPECT_TRUE(mentions(outcome.err, {"WARNING", "rank-00001-0.safetensors", "from step 10"}));
  EXPECT_EQ(vectors_after(outcome), reference_vectors);
}

}  // namespace
}  // namespace weft::test
