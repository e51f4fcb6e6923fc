#include <weft/checkpoint/checkpoint.hpp>
#include <weft/comm/collectives.hpp>
#include <weft/core/random.hpp>
#include <weft/dense/exact_sums.hpp>
#include <weft/dense/gradient_sum.hpp>
#include <weft/dense/sharded_optimizer.hpp>
#include <weft/dense/update_rules.hpp>
#include <weft/embedding/table.hpp>
#include <weft/numeric/exact_sum.hpp>
#include <weft/reshard/reshard.hpp>

#include "support/ranks.hpp"
#include "support/views.hpp"

namespace weft::test {
namespace {

struct CountingRule {
  KOKKOS_INLINE_FUNCTION void operator()(const RuleStep& step, float& weight, float gradient,
                                         float* state) const {
    state[0] += static_cast<float>(step.number);
    weight -= step.rate * gradient * state[0];
  }
};

TEST(ReleasedDense, ExactSums) {
  const Space space;
  const Vector<double> values =
      to_space(world().rank() == 0 ? std::vector{3.0, 4.0} : std::vector<double>());
  EXPECT_EQ(exact_sum(space, world(), values), 7);
  EXPECT_EQ(exact_dot(space, world(), values, values), 25);
  EXPECT_EQ(exact_norm(space, world(), values), 5);
  std::array sums{local_sum(space, values), local_dot(space, values, values)};
  all_reduce(world(), sums);
  ExactSum sum = Kokkos::reduction_identity<ExactSum>::sum();
  all_reduce(world(), sum);
  sum += sums[0];
  sum += 1.0;
  sum.add_product(2, 4);
  EXPECT_TRUE(sum.value() == 16 && sum.value<float>() == 16 && sum.root() == 4 &&
              sum.root<float>() == 4);
}

TEST(ReleasedDense, GradientSumsAndTheirTree) {
  GradientSum sum(world(), {1},
                  GradientSumOptions{.microbatches = 1, .bucket_bytes = 64, .send_early = false},
                  Space());
  for (const std::int64_t microbatch : sum.microbatches()) sum.add_unused(microbatch, 0);
  for (const GradientSum::Piece& piece : sum.reduce_scatter())
    EXPECT_TRUE(piece.tensor == 0 && piece.range.end == 1 && to_host(piece.values).at(0) == 0);
  sum.set_microbatches(6);
  // (((a + b) + (c + d)) + (e + f)). Left to right gives 1, and halves give 4.
  const std::array terms{0x1p24F, 1.0F, 1.0F, 1.0F, -0x1p24F, 1.0F};
  for (const std::int64_t microbatch : sum.microbatches())
    sum.add(microbatch, 0, to_space(std::vector{terms.at(static_cast<std::size_t>(microbatch))}));
  EXPECT_EQ(to_host(sum.all_reduce()[0]).at(0), 3);
  EXPECT_GT(sum.memory_bytes(), sum.sent_bytes());
}

// A stored run goes on to the bytes that it would have had only while this holds.
TEST(ReleasedDense, TheOptimizersArithmetic) {
  const auto draw = [](std::uint64_t seed) {
    std::vector<float> values(500);
    for (std::size_t at = 0; at < values.size(); ++at) values[at] = Random(seed).uniform(at) - 0.5F;
    return to_space(values);
  };
  const std::array weights{draw(0), draw(1)};
  ShardedOptimizer optimizer(
      world(), {{"a", weights[0]}, {"b", weights[1], 1}},
      {AdamW{.rate = 0.1}, MomentumSgd{.rate = 0.1, .dampening = 0.1, .weight_decay = 0.01}},
      {.sum = {.microbatches = 7}, .max_norm = 1.0});
  for (std::int64_t step = 1; step <= 5; ++step) {
    for (const std::int64_t microbatch : optimizer.microbatches()) {
      for (const std::size_t index : {1U, 0U})
        optimizer.add(microbatch, index,
                      draw(static_cast<std::uint64_t>(100 * step + 2 * microbatch) + index));
    }
    optimizer.step(1.0 / 7);
  }
  EXPECT_EQ(local_sum(Space(), weights[0]).value(), -0x1.02f2418p-6);
  EXPECT_EQ(local_sum(Space(), weights[1]).value(), 0x1.0aeb302b4a8p+2);
}

TEST(ReleasedDense, OptimizersAndResharding) {
  const Vector<float> first = to_space(std::vector{1.0F});
  const Vector<float> second = to_space(std::vector{1.0F});
  const Vector<float> third = to_space(std::vector{1.0F});
  const std::vector<Parameter> parameters{
      {"a", first}, {"b", ShardedTensor::at_offset(second, {1}, {0}), 1}, {"c", third, 2}};
  EXPECT_TRUE(parameters[1].name == "b" && parameters[1].group == 1 &&
              !parameters[1].tensor.flat_range);
  const std::vector<UpdateRule> rules{
      AdamW{.rate = 1, .beta1 = 0.5, .beta2 = 0.75, .epsilon = 1, .weight_decay = 0},
      MomentumSgd{.rate = 1, .momentum = 0.5, .dampening = 0, .weight_decay = 0, .nesterov = false},
      CustomRule("counting", {"count"}, 1, CountingRule())};
  EXPECT_EQ(std::get<CustomRule>(rules[2]).rate, 1);
  ShardedOptimizer optimizer(
      world(), parameters, rules,
      ShardedOptimizerOptions{.sum = {}, .max_norm = 100.0, .model_parallel = std::nullopt},
      Space());
  optimizer.set_microbatches(2);
  optimizer.set_rate(0.5);
  optimizer.set_rate(1, 0.25);
  for (const std::int64_t microbatch : optimizer.microbatches()) {
    for (std::size_t index = 0; index < 3; ++index) {
      microbatch == 0 ? optimizer.add(0, index, to_space(std::vector{2.0F}))
                      : optimizer.add_unused(1, index);
    }
  }
  EXPECT_EQ(optimizer.step(0.5), std::sqrt(3.0));
  EXPECT_TRUE(to_host(first)[0] == 0.75F && to_host(second)[0] == 0.75F &&
              to_host(third)[0] == 0.5F);

  State state{{"model", optimizer.parameters()}};
  optimizer.describe(state, "o");
  float mean = 0;
  State part{{"o.state.a.exp_avg", ShardedTensor::at_offset({&mean, {1}}, {1}, {0})}};
  reshard(world(), state, part, ReshardOptions{.buffer_bytes = 64});
  EXPECT_EQ(std::exchange(mean, 0), 0.5F);
  Resharder(world(), {}).run(state, part);
  EXPECT_EQ(mean, 0.5F);

  // A later release that worded these otherwise would warn of a change that there was not.
  Table table(world(), {.rows = 1, .dim = 1}, Adagrad{.rate = 0.5F, .weight_decay = 0.25F});
  state.add("t", table);
  const SharedFolder folder;
  save_checkpoint(world(), folder / "c", state);
  EXPECT_EQ(
      CheckpointReader(world(), folder / "c").info().settings,
      (std::map<std::string, std::string>{
          {"o.recorded.microbatches", "2"},
          {"o.recorded.optimizer",
           "AdamW, rate 1, betas 0.5 and 0.75, epsilon 1, weight_decay 0; SGD, rate 1, momentum "
           "0.5, dampening 0, weight_decay 0; counting, rate 1; max_norm 100"},
          {"o.recorded.rate", "0.5"},
          {"o.recorded.group_1_rate", "0.25"},
          {"o.recorded.group_2_rate", "0.5"},
          {"t.recorded.optimizer", "Adagrad, rate 0.5, epsilon 1e-10, weight_decay 0.25"},
          {"t.recorded.rate", "0.5"}}));
  EXPECT_EQ(Sgd().weight_decay + RowwiseAdagrad().weight_decay + Adam().weight_decay, 0);
}

TEST(ReleasedDense, ARuleMayChangeBetweenSteps) {
  const auto weight = to_space(std::vector{0.0F});
  ShardedOptimizer optimizer(world(), {{"w", weight}}, {MomentumSgd{.rate = 1}}, {});
  const auto step = [&] {
    for (const std::int64_t microbatch : optimizer.microbatches())
      optimizer.add(microbatch, 0, to_space(std::vector{1.0F}));
    optimizer.step();
  };
  step();
  optimizer.set_rule(0, MomentumSgd{.rate = 2, .momentum = 0.5});
  step();
  EXPECT_EQ(to_host(weight).at(0), -4);
  EXPECT_THROW(optimizer.set_rule(0, AdamW()), Error);
  if (world().rank() == 1) optimizer.set_rule(0, MomentumSgd{.rate = 2, .momentum = 0.25});
  EXPECT_EQ(detail::failure_of(step) != nullptr, world().size() > 1);
}

}  // namespace
}  // namespace weft::test
