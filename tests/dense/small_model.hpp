#pragma once

#include <cmath>

#include "dense/plain_tree.hpp"
#include "support/boxes.hpp"
#include "weft/dense/sharded_optimizer.hpp"

namespace weft::test {

/// Chen et al., "Symbolic Discovery of Optimization Algorithms", 2023.
struct Lion {
  KOKKOS_INLINE_FUNCTION void operator()(const RuleStep& step, float& weight, float gradient,
                                         float* state) const {
    weight -= copysignf(step.rate, 0.9F * state[0] + 0.1F * gradient);
    state[0] = 0.99F * state[0] + 0.01F * gradient;
  }
};

/// Parameters of every type, rule and way of sharding, on a mesh with the axes dp and tp. Values
/// and gradients are functions of global positions.
class SmallModel {
 public:
  static constexpr std::int64_t microbatches = 6;

  SmallModel(const Communicator& ranks, int tp, std::int64_t bucket_bytes = 0)
      : mesh(ranks, {{"dp", ranks.size() / tp}, {"tp", tp}}),
        parameters(make_parameters(mesh)),
        optimizer(mesh["dp"], parameters, rules(),
                  {.sum = {.microbatches = microbatches, .bucket_bytes = bucket_bytes},
                   .max_norm = 3.0,
                   .model_parallel = mesh["tp"]}),
        state{{"model", optimizer.parameters()}, {"optimizer", optimizer}} {}

  static std::vector<UpdateRule> rules() {
    return {AdamW{.rate = 0.01, .weight_decay = 0.1},
            MomentumSgd{.rate = 0.1, .dampening = 0.2, .weight_decay = 0.01},
            CustomRule("Lion", {"exp_avg"}, 0.001, Lion()),
            MomentumSgd{.rate = 0.1, .momentum = 0}};
  }

  /// `spoilt` replaces the last element of the first parameter's gradient in microbatch 2.
  void backward(std::uint64_t step, std::optional<float> spoilt = std::nullopt) {
    for (const std::int64_t microbatch : optimizer.microbatches()) {
      const Random random = Random(step + 1).stream(static_cast<std::uint64_t>(microbatch));
      for (std::size_t index = parameters.size(); index-- > 0;) {
        const ShardedTensor& tensor = parameters[index].tensor;
        // One microbatch uses the expert: all of it, none of it, or its last column.
        const bool lacks_last_column =
            index == 2 && tensor.global_offset[1] + tensor.local_shape[1] < 3;
        if (index == 2 &&
            (microbatch != 4 || step % 3 == 1 || (step % 3 == 2 && lacks_last_column))) {
          optimizer.add_unused(microbatch, index);
          continue;
        }
        std::vector<float> values = values_of({tensor.global_offset, tensor.local_shape},
                                              tensor.global_shape, random.stream(index));
        for (std::size_t at = 0; index == 2 && step % 3 == 2 && at < values.size(); ++at) {
          if ((at + 1) % static_cast<std::size_t>(tensor.local_shape[1]) != 0) values[at] = 0;
        }
        if (spoilt && index == 0 && microbatch == 2 && mesh["tp"].rank() == 0)
          values.back() = *spoilt;
        optimizer.add(microbatch, index, floats_in_space(tensor.data.type, values));
      }
    }
  }

  /// Returns the last norm.
  double train(std::uint64_t first_step, std::uint64_t end_step) {
    double norm = 0;
    for (std::uint64_t step = first_step; step < end_step; ++step) {
      backward(step);
      optimizer.set_rate(0, 0.01 / static_cast<double>(step + 1));
      norm = optimizer.step(step % 2 == 0 ? 0.01 : 1).value();  // only the larger are clipped
    }
    // A fence would do on a GPU, but the double of NCCL sees only kernels and copies.
    (void)floats_on_host(parameters.front().tensor.data);
    return norm;
  }

  Mesh mesh;
  std::vector<Parameter> parameters;
  ShardedOptimizer optimizer;
  State state;

 private:
  static std::vector<float> values_of(const Box& box, const Shape& shape, const Random& random) {
    std::vector<float> values;
    for (const std::int64_t position : positions_of(box, shape))
      values.push_back(random.uniform(static_cast<std::uint64_t>(position)) - 0.5F);
    return values;
  }

  static std::vector<Parameter> make_parameters(const Mesh& mesh) {
    std::vector<Parameter> made;
    const auto add = [&](const char* name, ElementType type, const Shape& shape,
                         const std::vector<Split>& splits, std::size_t group) {
      const Box box = box_on_mesh(shape, mesh, splits);
      TensorData data = floats_in_space(type, values_of(box, shape, Random(0).stream(made.size())));
      data.shape = box.shape;
      data.strides.clear();
      made.emplace_back(name, ShardedTensor::on_mesh(data, shape, mesh, splits), group);
    };
    add("up.weight", ElementType::f32, {21, 13}, {{"tp", 0}}, 0);
    add("norm", ElementType::f32, {13}, {}, 1);
    add("expert", ElementType::bf16, {5, 3}, {{"tp", 1}}, 0);
    add("gain", ElementType::f16, {}, {}, 0);
    add("empty", ElementType::f32, {0, 3}, {}, 0);
    add("bias", ElementType::f32, {7}, {}, 3);
    add("gate", ElementType::f16, {9}, {{"tp", 0}}, 2);
    add("down.weight", ElementType::bf16, {13, 21}, {{"tp", 1}}, 1);
    return made;
  }
};

}  // namespace weft::test
