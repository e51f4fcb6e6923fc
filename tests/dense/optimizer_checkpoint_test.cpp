#include "dense/small_model.hpp"
#include "support/messages.hpp"
#include "support/ranks.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/diff.hpp"
#include "weft/reshard/reshard.hpp"

namespace weft::test {
namespace {

class OptimizerCheckpoints : public ::testing::Test {
 protected:
  void SetUp() override {
    on_first_ranks(1, [&](const Communicator& alone) {
      SmallModel model(alone, 1);
      model.train(0, 6);
      save_checkpoint(alone, unbroken, model.state);
    });
  }

  SharedFolder folder;
  const fs::path unbroken = folder / "unbroken";
  const fs::path resumed = folder / "resumed";
};

TEST_F(OptimizerCheckpoints, ResumeOnAnyMeshToTheBytesOfAnUnbrokenRun) {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    Dice dice(seed);
    for (const std::uint64_t first : {0U, 2U, 4U}) {
      const int count = 1 + dice.below(world().size());
      const int tp = std::array{1, count, count == 4 ? 2 : 1}.at(dice.below(std::size_t{3}));
      const std::int64_t bucket_bytes = std::int64_t{400} * dice.below(3);
      on_first_ranks(count, [&](const Communicator& ranks) {
        const MessageLog log;
        SmallModel model(ranks, tp, bucket_bytes);
        if (first > 0)
          load_checkpoint(ranks, resumed, model.state, {.not_requested = Strictness::error});
        model.train(first, first + 2);
        save_checkpoint(ranks, resumed, model.state);
        EXPECT_EQ(log.text_of(Message::Kind::warning), "");
      });
    }
    EXPECT_TRUE(diff_checkpoints(world(), unbroken, resumed).empty()) << "seed " << seed;
  }
}

TEST_F(OptimizerCheckpoints, NeedNoFileToMoveToAnotherMesh) {
  SmallModel before(world(), world().size());
  before.train(0, 3);
  SmallModel after(world(), 1, 300);
  reshard(world(), before.state, after.state);
  after.train(3, 6);
  save_checkpoint(world(), resumed, after.state);
  EXPECT_TRUE(diff_checkpoints(world(), unbroken, resumed).empty());
}

TEST_F(OptimizerCheckpoints, HoldGlobalTensorsUnderPyTorchsKeys) {
  std::string listed;
  for (const TensorInfo& tensor : CheckpointReader(world(), unbroken).info().tensors) {
    if (!tensor.key.starts_with("optimizer.state.")) continue;
    EXPECT_EQ(tensor.type, ElementType::f32);
    listed += tensor.key.substr(16) + detail::to_string(tensor.shape) + ' ';
  }
  EXPECT_EQ(listed,
            "down.weight.fp32_param[13, 21] down.weight.momentum_buffer[13, 21] down.weight.step[] "
            "expert.exp_avg[5, 3] expert.exp_avg_sq[5, 3] expert.fp32_param[5, 3] expert.step[] "
            "gain.exp_avg[] gain.exp_avg_sq[] gain.fp32_param[] gain.step[] "
            "gate.exp_avg[9] gate.fp32_param[9] gate.step[] norm.momentum_buffer[13] norm.step[] "
            "up.weight.exp_avg[21, 13] up.weight.exp_avg_sq[21, 13] up.weight.step[] ");
}

TEST_F(OptimizerCheckpoints, CannotBeTakenDuringAStep) {
  SmallModel model(world(), 1);
  model.backward(0);
  EXPECT_TRUE(fails_with(Kind::input, {"'optimizer'", "call step first"},
                         [&] { save_checkpoint(world(), resumed, model.state); }));
  EXPECT_TRUE(fails_with(Kind::input, {"call step first"},
                         [&] { load_checkpoint(world(), unbroken, model.state); }));
  model.optimizer.step();
}

TEST_F(OptimizerCheckpoints, HoldAStackOfLayersThatPipelineStagesShareOut) {
  const auto train = [&](const Communicator& stages, const fs::path& path) {
    std::vector<Parameter> layers;
    for (int layer = stages.rank(); layer < 3; layer += stages.size()) {
      layers.emplace_back("layers", ShardedTensor::from_rank_offsets(
                                        to_space(std::vector(5, static_cast<float>(layer + 1))),
                                        {{0, layer, 3}}, {.prepended_axes = 1}));
    }
    ShardedOptimizer optimizer(stages.split(stages.rank(), 0, "dp"), layers, {AdamW()},
                               {.max_norm = 1.0, .model_parallel = stages});
    for (std::size_t at = 0; at < layers.size(); ++at) optimizer.add(0, at, layers[at].tensor.data);
    EXPECT_EQ(optimizer.step(), std::sqrt(5.0 * (1 + 4 + 9)));
    save_checkpoint(stages, path,
                    State{{"model", optimizer.parameters()}, {"optimizer", optimizer}});
  };
  on_first_ranks(1, [&](const Communicator& alone) { train(alone, unbroken); });
  train(world(), resumed);
  EXPECT_TRUE(diff_checkpoints(world(), unbroken, resumed).empty());
}

TEST_F(OptimizerCheckpoints, SayWhichSettingsHaveChangedOnceAndOnOneRank) {
  const Vector<float> weights = to_space(std::vector(4, 1.0F));
  // Returns the warnings of a load and two steps. The first run saves instead.
  const auto run = [&](const AdamW& rule, std::int64_t microbatches,
                       const std::function<void(ShardedOptimizer&)>& after_loading) {
    const MessageLog log;
    ShardedOptimizer optimizer(world(), {{"w", weights}}, {rule, rule},
                               {.sum = {.microbatches = microbatches}});
    State state{{"adam", optimizer}};
    if (is_checkpoint(resumed)) load_checkpoint(world(), resumed, state);
    after_loading(optimizer);
    for (int step = 0; step < 2; ++step) {
      for (const std::int64_t microbatch : optimizer.microbatches())
        optimizer.add(microbatch, 0, weights);
      optimizer.step();
    }
    if (!is_checkpoint(resumed)) save_checkpoint(world(), resumed, state);
    const std::string said = log.text_of(Message::Kind::warning);
    EXPECT_TRUE(world().rank() == 0 || said.empty());
    return world().broadcast(said);
  };
  const auto lower_rate = [](ShardedOptimizer& optimizer) { optimizer.set_rate(0.0001); };
  EXPECT_EQ(run({}, 4, lower_rate), "");
  EXPECT_EQ(run({}, 4, lower_rate), "");
  EXPECT_EQ(
      run({}, 4, [](ShardedOptimizer& optimizer) { optimizer.set_rate(0, 0.00005); }),
      "'adam' was saved with the group 1 rate 0.0001, and goes on with 0.001; to keep the saved "
      "one, call set_rate after loading\n");
  EXPECT_TRUE(
      mentions(run({.beta2 = 0.95}, 4, lower_rate), {"'adam'", "0.9 and 0.999", "0.9 and 0.95"}));
  EXPECT_TRUE(mentions(run({}, 8, lower_rate), {"microbatches 4, and goes on with 8"}));
}

}  // namespace
}  // namespace weft::test
