#include "dense/small_model.hpp"
#include "support/allocations.hpp"
#include "support/ways.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/diff.hpp"

namespace weft::test {
namespace {

/// One parameter of 50 equal weights, and one microbatch for each rank.
class EqualWeights {
 public:
  explicit EqualWeights(const UpdateRule& rule, ElementType type = ElementType::f32,
                        std::optional<double> max_norm = std::nullopt)
      : weights(floats_in_space(type, std::vector(50, 1.0F))),
        optimizer(world(), {{"w", weights}}, {rule},
                  {.sum = {.microbatches = world().size()}, .max_norm = max_norm}) {}

  /// Returns the new weight.
  float step(float gradient, double scale = 1) {
    optimizer.add(world().rank(), 0, to_space(std::vector(50, world().rank() == 0 ? gradient : 0)));
    norm = optimizer.step(scale);
    const std::vector<float> values = floats_on_host(weights);
    EXPECT_EQ(values, std::vector(50, values.front()));
    return values.front();
  }

  TensorData weights;
  ShardedOptimizer optimizer;
  std::optional<double> norm;
};

TEST(ShardedOptimizers, FollowTheirFormulas) {
  for_each_simd([] {
    EqualWeights adam(
        AdamW{.rate = 0.25, .beta1 = 0.5, .beta2 = 0.75, .epsilon = 2, .weight_decay = 1});
    EXPECT_EQ(adam.step(2), 0.75F - 0.25F * 2 / (2 + 2));
    EXPECT_FLOAT_EQ(adam.step(0),
                    0.625F * 0.75F - 0.25F / 0.75F * 0.5F / (std::sqrt(0.75F / 0.4375F) + 2));

    EqualWeights sgd(
        MomentumSgd{.rate = 0.5, .momentum = 0.5, .dampening = 0.75, .weight_decay = 1});
    EXPECT_EQ(sgd.step(3), -1);  // not dampened
    sgd.optimizer.set_rate(1);
    EXPECT_EQ(sgd.step(5), -1 - (0.5F * 4 + 0.25F * 4));
    EXPECT_EQ(sgd.norm, std::nullopt);

    EqualWeights nesterov(MomentumSgd{.rate = 1, .momentum = 0.5, .nesterov = true});
    EXPECT_EQ(nesterov.step(8, 0.25), 1 - (2 + 0.5F * 2));
    EqualWeights lion(CustomRule("Lion", {"exp_avg"}, 0.25, Lion()));
    EXPECT_EQ(lion.step(100), 0.75);
    EXPECT_EQ(lion.step(-1), 0.5);
  });
}

TEST(ShardedOptimizers, StopAWeightWhoseSquaredGradientOverflowsAsPyTorchDoes) {
  for_each_simd([] { EXPECT_EQ(EqualWeights(AdamW{.weight_decay = 0}).step(1e30F), 1); });
}

TEST(ShardedOptimizers, ClipByTheNormOfTheScaledSum) {
  EqualWeights clipped(MomentumSgd{.rate = 1, .momentum = 0}, ElementType::f32, std::sqrt(50));
  EXPECT_EQ(clipped.step(2, 0.25), 0.5);
  EXPECT_EQ(clipped.norm, std::sqrt(12.5));
  EXPECT_NEAR(clipped.step(1e30F), -0.5, 1e-6);
}

TEST(ShardedOptimizers, KeepSmallStepsInMasterWeightsUntilTheProgramSetsTheParameter) {
  for_each_simd([] {
    EqualWeights narrow(MomentumSgd{.rate = 1, .momentum = 0}, ElementType::bf16);
    EXPECT_EQ(narrow.step(-0x1p-8F), 1);
    EXPECT_EQ(narrow.step(-0x1p-8F), 1 + 0x1p-7F);
    const std::vector threes(50, BFloat16(3));
    detail::copy_from_host(Space(), static_cast<BFloat16*>(narrow.weights.pointer), threes.data(),
                           50);
    EXPECT_EQ(narrow.step(1), 2);
  });
}

TEST(ShardedOptimizers, LeaveAParameterAloneInAStepThatDidNotUseIt) {
  EqualWeights skipping(AdamW{.rate = 0.1});
  EqualWeights steady(AdamW{.rate = 0.1});
  const float first = skipping.step(1);
  skipping.optimizer.add_unused(world().rank(), 0);
  skipping.optimizer.step();
  EXPECT_EQ(floats_on_host(skipping.weights).back(), first);
  steady.step(1);
  EXPECT_EQ(skipping.step(-2), steady.step(-2));
}

TEST(ShardedOptimizers, AllocateNoViewsInASteadyStep) {
  if (!can_count_allocations()) GTEST_SKIP() << "the double needs the hook";
  std::optional<SmallModel> model;
  EXPECT_GT(views_allocated_by([&] { model.emplace(world(), 1, 500); }), 0);
  const auto step = [&] {
    for (const std::int64_t microbatch : model->optimizer.microbatches()) {
      for (std::size_t index = model->parameters.size(); index-- > 0;)  // any values will do
        model->optimizer.add(microbatch, index, model->parameters[index].tensor.data);
    }
    model->optimizer.step();
  };
  step();
  EXPECT_EQ(views_allocated_by(step), 0);
}

class TrainedModels : public ::testing::Test {
 protected:
  /// Saves four steps on one rank, and returns the last norm.
  double train_alone() {
    double norm = 0;
    on_first_ranks(1, [&](const Communicator& alone) {
      SmallModel model(alone, 1);
      norm = model.train(0, 4);
      save_checkpoint(alone, folder / "alone", model.state);
    });
    return world().all_reduce(norm, Reduction::max);
  }

  bool equals_one_rank(const SmallModel& model) {
    save_checkpoint(world(), folder / "spread", model.state);
    return diff_checkpoints(world(), folder / "alone", folder / "spread").empty();
  }

  static std::vector<int> tensor_parallel_sizes() {
    std::vector<int> sizes;
    for (int tp = 1; tp <= world().size(); ++tp) {
      if (world().size() % tp == 0) sizes.push_back(tp);
    }
    return sizes;
  }

  SharedFolder folder;
};

TEST_F(TrainedModels, HaveTheBytesOfOneRankOnAnyMeshWithAnyBucketsAndKernels) {
  const double norm = train_alone();
  std::int64_t bucket_bytes = 0;
  const auto compare = [&](int tp) {
    SmallModel model(world(), tp, std::exchange(bucket_bytes, (bucket_bytes + 500) % 1500));
    EXPECT_EQ(model.train(0, 4), norm);
    EXPECT_TRUE(equals_one_rank(model)) << "tp " << tp;
    // A checkpoint may take each element from its owner alone.
    for (const Parameter& parameter : model.parameters) {
      const std::vector<float> values = floats_on_host(parameter.tensor.data);
      const std::string bytes(reinterpret_cast<const char*>(values.data()), 4 * values.size());
      EXPECT_TRUE(model.mesh["dp"].broadcast(bytes) == bytes) << parameter.name;
    }
  };
  for (const int tp : tensor_parallel_sizes()) for_each_simd([&] { compare(tp); });
  for_each_way([&] { compare(1); });
}

TEST_F(TrainedModels, AreUntouchedByAStepThatFails) {
  train_alone();
  SmallModel model(world(), world().size() % 2 == 0 ? 2 : 1, 300);
  model.train(0, 2);
  const auto step = [&] { model.optimizer.step(); };
  for_each_simd([&] {
    model.backward(9, std::numeric_limits<float>::infinity());
    EXPECT_TRUE(fails_with(Kind::numeric, {"'up.weight' sums to inf", "skip the step"}, step));
  });
  model.backward(9, std::nanf(""));
  EXPECT_TRUE(fails_with(Kind::numeric, {"'up.weight' sums to nan"}, step));
  model.backward(9, 3e38F);
  EXPECT_TRUE(
      fails_with(Kind::numeric, {"'up.weight' sums to inf"}, [&] { model.optimizer.step(2); }));
  if (world().rank() != last_rank()) model.backward(9);
  EXPECT_TRUE(fails_with(Kind::input, {"is missing for 'up.weight'"}, step));
  model.backward(9);
  EXPECT_TRUE(
      fails_with(Kind::input, {"the scale is nan"}, [&] { model.optimizer.step(std::nan("")); }));
  if (world().size() > 1) {
    model.backward(9);
    model.optimizer.set_rate(0, world().rank() == last_rank() ? 0.5 : 0.25);
    EXPECT_TRUE(fails_with(Kind::input, {"rate 0.5", "rate 0.25"}, step));
  }
  model.train(2, 4);
  EXPECT_TRUE(equals_one_rank(model));
}

TEST(ShardedOptimizers, RefuseBadParametersAndSettings) {
  const Vector<float> values = to_space(std::vector(4, 1.0F));
  const auto refuses = [&](Phrases phrases, const std::vector<Parameter>& parameters,
                           const UpdateRule& rule = AdamW(),
                           const ShardedOptimizerOptions& options = {}) {
    return fails_with(Kind::input, phrases, [&] {
      const ShardedOptimizer optimizer(world(), parameters, {rule}, options);
    });
  };
  const Parameter good("w", values);
  EXPECT_TRUE(refuses({"'w' is F64"}, {{"w", to_space(std::vector{1.0})}}));
  EXPECT_TRUE(refuses({"'w' is const"}, {{"w", Vector<const float>(values)}}));
  EXPECT_TRUE(refuses({"'w' is in group 1"}, {{"w", values, 1}}));
  EXPECT_TRUE(refuses({"'w' and 'tied' share memory"},
                      {good, {"tied", TensorData(values).slice(0, 3, 1)}}));
  EXPECT_TRUE(
      refuses({"2 pieces hold", "its own name"}, {good, {"w", to_space(std::vector(4, 1.0F))}}));
  EXPECT_TRUE(refuses({"no piece holds element [4]", "model_parallel"},
                      {{"w", ShardedTensor::at_offset(values, {8}, {0})}}));
  EXPECT_TRUE(refuses({"the rate is -1"}, {good}, AdamW{.rate = -1}));
  EXPECT_TRUE(refuses({"a beta is 1"}, {good}, AdamW{.beta2 = 1}));
  EXPECT_TRUE(refuses({"epsilon is 0"}, {good}, AdamW{.epsilon = 0}));
  EXPECT_TRUE(
      refuses({"nesterov", "momentum 0"}, {good}, MomentumSgd{.momentum = 0, .nesterov = true}));
  EXPECT_TRUE(refuses({"named 'step'"}, {good}, CustomRule("Lion", {"step"}, 1, Lion())));
  EXPECT_TRUE(refuses({"5 floats", "up to 4"}, {good},
                      CustomRule("", {"a", "b", "c", "d", "e"}, 1, Lion())));
  EXPECT_TRUE(refuses({"max_norm is 0"}, {good}, AdamW(), {.max_norm = 0.0}));
}

TEST(ShardedOptimizers, RefuseRanksThatDisagree) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  const Vector<float> values = to_space(std::vector{1.0F, static_cast<float>(world().rank())});
  EXPECT_TRUE(fails_with(Kind::input, {"'w1'", "'w0'"}, [&] {
    const ShardedOptimizer optimizer(world(), {{"w" + std::to_string(world().rank()), values}},
                                     {AdamW()}, {});
  }));
  EXPECT_TRUE(fails_with(Kind::input, {"pieces hold element [0]", "on_mesh"}, [&] {
    const ShardedOptimizer optimizer(world().split(world().rank(), 0, "alone"), {{"w", values}},
                                     {AdamW()}, {.model_parallel = world()});
  }));
  ShardedOptimizer optimizer(world(), {{"w", values}}, {AdamW()}, {});
  for (const std::int64_t microbatch : optimizer.microbatches())
    optimizer.add(microbatch, 0, values);
  EXPECT_TRUE(
      fails_with(Kind::input, {"'w' differs between", "one seed"}, [&] { optimizer.step(); }));
}

}  // namespace
}  // namespace weft::test
