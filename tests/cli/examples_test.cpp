#include <algorithm>
#include <sstream>

#include "cli/fixture.hpp"

namespace weft::test {
namespace {

class Examples : public Training {
 protected:
  static fs::path program_of(const char* example) {
    return fs::path(WEFT_PROGRAM).replace_filename(example);
  }

  /// Expects success, and returns what it printed.
  static std::string output_of(const char* example, int ranks, const Words& arguments = {}) {
    const Outcome outcome = Job(ranks, arguments, {}, program_of(example)).wait();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  [[nodiscard]] bool has_the_bits_of_one_rank() const {
    return run(no_launcher, {"ckpt", "diff", out, alone}).status == 0;
  }

  /// `alone` holds a run on one rank. `tensor` is one that a plain all-reduce must change.
  void expect_only_plain_runs_to_differ(const char* example,
                                        const std::function<Words(int)>& arguments,
                                        const char* tensor) const {
    const auto folder_of = [&](int ranks, const Words& plain) {
      const fs::path path =
          folder / ("on-" + std::to_string(ranks) + (plain.empty() ? "" : "-plain"));
      output_of(example, ranks, Words{path} + arguments(ranks) + plain);
      return path.string();
    };
    const std::string plain_alone = folder_of(1, {"plain"});
    for (const int ranks : {3, 4}) {
      EXPECT_EQ(run(no_launcher, {"ckpt", "diff", alone, folder_of(ranks, {})}).status, 0);
      const Outcome plain =
          run(no_launcher, {"ckpt", "diff", plain_alone, folder_of(ranks, {"plain"})});
      EXPECT_EQ(plain.status, 1);
      EXPECT_TRUE(mentions(plain.out, {tensor}));
    }
  }

  const fs::path alone = folder / "alone";
};

TEST_F(Examples, AFusedStepLearnsAlikeOnAnyRanks) {
  const std::string losses = output_of("fused_step", 1);
  EXPECT_GT(std::stod(losses.substr(5)), 0.4);
  EXPECT_LT(std::stod(losses.substr(losses.rfind(' '))), 0.01);
  EXPECT_EQ(output_of("fused_step", 3), losses);
}

TEST_F(Examples, CollectivesAddUpAlongAnAxis) {
  EXPECT_EQ(output_of("collectives", 4), "even ranks add up to 2, and odd ranks to 4\n");
  EXPECT_EQ(output_of("collectives", 2), "even ranks add up to 0, and odd ranks to 1\n");
}

TEST_F(Examples, PushAndPullMoveTheRightRows) {
  for (const int ranks : {1, 2, 3, 4}) {
    EXPECT_EQ(output_of("push_pull", ranks),
              "pulled 70, 0 and 70; " + std::to_string(3 * ranks) + " rows were pushed\n");
  }
}

TEST_F(Examples, AMixGivesTheSameSamplesOnAnyRanks) {
  const fs::path other = write_file(folder / "other.txt", topical_text(500, 3, 2));
  ASSERT_EQ(run(1, {"data", "pack", corpus, "--out", out, "--tokenizer", "bytes"}).status, 0);
  ASSERT_EQ(run(1, {"data", "pack", other, "--out", alone, "--tokenizer", "bytes"}).status, 0);
  const std::string expected = output_of("data_mix", 1, {out, alone});
  EXPECT_TRUE(expected.starts_with("50 steps, digest "));
  for (const int ranks : {2, 3, 4}) EXPECT_EQ(output_of("data_mix", ranks, {out, alone}), expected);
  EXPECT_NE(output_of("data_mix", 1, {alone, out}), expected);
}

TEST_F(Examples, TensorParallelWeightsAndAFlatOptimizerMoveBetweenMeshes) {
  output_of("tensor_parallel", 4, {out, "7", "dp=2,tp=2"});
  output_of("tensor_parallel", 1, {alone, "25", "dp=1,tp=1"});
  EXPECT_TRUE(mentions(run(no_launcher, {"ckpt", "diff", out, alone}).out, {"weight", "momentum"}));
  output_of("tensor_parallel", 3, {out, "15", "dp=1,tp=3"});
  EXPECT_EQ(output_of("tensor_parallel", 4, {out, "25", "dp=4,tp=1"}), "saved step 25\n");
  EXPECT_TRUE(has_the_bits_of_one_rank());
}

TEST_F(Examples, TheStencilRestartsOnAnyRanks) {
  output_of("stencil", 4, {out, "30"});
  output_of("stencil", 1, {alone, "100"});
  EXPECT_TRUE(mentions(run(no_launcher, {"ckpt", "diff", out, alone}).out, {"heat"}));
  output_of("stencil", 3, {out, "70"});
  EXPECT_TRUE(mentions(output_of("stencil", 1, {out, "0"}), {"reached step 70\n"}));
  EXPECT_TRUE(mentions(output_of("stencil", 2, {out, "100"}), {"reached step 100\n"}));
  EXPECT_TRUE(has_the_bits_of_one_rank());
}

TEST_F(Examples, ParticlesHaveTheSameBytesOnAnyRanksAndAcrossAResume) {
  const std::string unbroken = output_of("particles", 1, {alone, "60"});
  EXPECT_TRUE(unbroken.starts_with("step 60 has ")) << unbroken;
  EXPECT_NE(output_of("particles", 4, {out, "25"}).substr(8), unbroken.substr(8));
  EXPECT_EQ(output_of("particles", 3, {out, "60"}), unbroken);
  EXPECT_TRUE(has_the_bits_of_one_rank());
}

TEST_F(Examples, TheResumableJobRestoresOnOtherRanks) {
  // The signal comes as it makes its folder of checkpoints, so it stops after one step.
  const Words signal{"LD_PRELOAD=" WEFT_FAULTS, "FAULT=stop", "FAULT_AT=1",
                     "FAULT_FOLDER=" + (out / "checkpoints").string()};
  const Outcome stopped = Job(3, {corpus, out}, signal, program_of("resumable_job")).wait();
  EXPECT_EQ(stopped.status, 75) << stopped.err;
  EXPECT_EQ(stopped.out, "saved step 1\n");
  const std::string unbroken = output_of("resumable_job", 1, {corpus, alone});
  EXPECT_TRUE(unbroken.starts_with("saved step 3")) << unbroken;
  EXPECT_EQ(output_of("resumable_job", 2, {corpus, out}), "resuming from step 1\n" + unbroken);
  EXPECT_TRUE(has_the_bits_of_one_rank());
}

TEST_F(Examples, TheRecommenderLearnsFromAFileOfRatingsAndResumesOnOtherRanks) {
  std::string text;
  for (int user = 0; user < 50; ++user) {
    for (int item = 0; item < 40; ++item) {  // some users and items rate high, and tastes match
      const int rating = 1 + user % 2 + item % 2 + (user / 2 % 2 == item / 2 % 2 ? 2 : 0);
      text +=
          std::to_string(user) + "::" + std::to_string(item) + "::" + std::to_string(rating) + '\n';
    }
  }
  const fs::path ratings = write_file(folder / "ratings.dat", text);
  const auto error_in = [](const std::string& output) { return std::stod(output.substr(14)); };
  EXPECT_GT(error_in(output_of("recommender", 3, {ratings, out, "1"})), 0.8);
  const std::string resumed = output_of("recommender", 2, {ratings, out, "12"});
  EXPECT_LT(error_in(resumed), 0.3);
  EXPECT_EQ(output_of("recommender", 1, {ratings, alone, "12"}), resumed);
  EXPECT_EQ(run(no_launcher, {"ckpt", "diff", out / "checkpoints", alone / "checkpoints"}).status,
            0);
}

TEST_F(Examples, DenseAndSparseLearnsAndResumesOnAnotherMesh) {
  const auto loss_in = [](const std::string& output) { return std::stod(output.substr(5)); };
  EXPECT_GT(loss_in(output_of("dense_and_sparse", 4, {out, "1", "dp=2,ep=2"})), 0.2);
  output_of("dense_and_sparse", 3, {out, "40", "dp=1,ep=3"});
  output_of("dense_and_sparse", 1,
            {out, "0", "dp=1,ep=1"});  // afresh, it could not save step 0 there
  EXPECT_LT(loss_in(output_of("dense_and_sparse", 2, {out, "100", "dp=2,ep=1"})), 0.001);
  output_of("dense_and_sparse", 1, {alone, "100", "dp=1,ep=1"});
  EXPECT_TRUE(has_the_bits_of_one_rank());
}

TEST_F(Examples, ConjugateGradientsHaveTheSameBitsOnAnyRanksUnlessTheyUseAPlainAllReduce) {
  const std::string solved = output_of("conjugate_gradient", 1, {alone, "1000"});
  EXPECT_LT(std::stod(solved.substr(9)), 1e-12) << solved;
  EXPECT_TRUE(mentions(output_of("conjugate_gradient", 4, {out, "20"}), {"after 20 iterations"}));
  EXPECT_TRUE(mentions(output_of("conjugate_gradient", 1, {out, "0"}), {"after 20 iterations"}));
  EXPECT_EQ(output_of("conjugate_gradient", 3, {out, "1000"}), solved);
  EXPECT_TRUE(has_the_bits_of_one_rank());
  expect_only_plain_runs_to_differ(
      "conjugate_gradient", [](int) { return Words{"1000"}; }, "solution");
}

TEST_F(Examples, DenseAndSparseHasTheSameBitsOnAnyRanksUnlessItUsesAPlainAllReduce) {
  const auto arguments = [](int ranks) { return Words{"30", "dp=1,ep=" + std::to_string(ranks)}; };
  output_of("dense_and_sparse", 1, Words{alone} + arguments(1));
  expect_only_plain_runs_to_differ("dense_and_sparse", arguments, "dense.weight");
}

}  // namespace
}  // namespace weft::test
