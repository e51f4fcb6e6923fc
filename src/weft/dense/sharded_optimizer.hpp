#pragma once

#include <optional>

#include "weft/dense/gradient_sum.hpp"
#include "weft/dense/update_rules.hpp"
#include "weft/state/state.hpp"

namespace weft {

/// A tensor that an optimizer trains, in the program's own memory: f32, bf16 or f16, in the memory
/// of `Space`, row-major and without gaps. The program may set its values between steps, alike on
/// all data-parallel ranks.
struct Parameter {
  /// One that this rank has the whole of.
  Parameter(std::string key, const TensorData& values, std::size_t in_group = 0)
      : Parameter(std::move(key),
                  ShardedTensor::at_offset(values, values.shape, Shape(values.shape.size())),
                  in_group) {}

  /// This rank's block of one, as from `ShardedTensor::on_mesh`.
  Parameter(std::string key, ShardedTensor block, std::size_t in_group = 0)
      : name(std::move(key)), tensor(std::move(block)), group(in_group) {}

  std::string name;
  ShardedTensor tensor;
  std::size_t group;  ///< Its parameter group: which of the optimizer's rules it follows.
};

/// All ranks give the same.
struct ShardedOptimizerOptions {
  GradientSumOptions sum = {};
  /// Gradients are multiplied by min(1, max_norm / (norm + 1e-6)), as PyTorch clips them, where the
  /// norm is exact and over the whole model. Infinity measures it without clipping.
  std::optional<double> max_norm = std::nullopt;
  /// The ranks that hold the other blocks and stages of this copy of the model: the mesh's other
  /// axes. Steps are then collective over these too.
  std::optional<Communicator> model_parallel = std::nullopt;
};

/// Trains parameters that every data-parallel rank has a copy of. Gradients are summed as by a
/// GradientSum. Each rank updates an equal share of the elements, and keeps the rule's state and
/// f32 master weights for that share alone, as in ZeRO-1. Then all ranks get the new values.
///
/// Given the same gradients, its results do not depend on the mesh.
class ShardedOptimizer {
 public:
  /// A rule for each parameter group. List the parameters in the order of the forward pass.
  /// Collective, as is destroying it. Its kernels and transfers are ordered on `space`.
  ShardedOptimizer(const Communicator& data_parallel, std::vector<Parameter> parameters,
                   std::vector<UpdateRule> rules, const ShardedOptimizerOptions& options,
                   const Space& space = {});
  ShardedOptimizer(ShardedOptimizer&& other) noexcept;
  ShardedOptimizer& operator=(ShardedOptimizer&& other) noexcept;
  ~ShardedOptimizer();

  /// This rank's, by global number. Local.
  [[nodiscard]] std::span<const std::int64_t> microbatches() const;

  /// For the steps from now on. Collective, between steps.
  void set_microbatches(std::int64_t count);

  /// As `GradientSum::add`, where `parameter` counts those that were given. Local.
  void add(std::int64_t microbatch, std::size_t parameter, const TensorData& gradient);

  /// In place of `add`, for a parameter that the microbatch did not use. One of which no microbatch
  /// of a step has used any block is left as it is, with its state. Local.
  void add_unused(std::int64_t microbatch, std::size_t parameter);

  /// For the steps from now on, of every group or of one. Local; give all ranks the same.
  void set_rate(double rate);
  void set_rate(std::size_t group, double rate);

  /// The same for all of a group's settings, as when momentum follows a schedule. The rule must
  /// keep the same state as the one that it replaces. Local.
  void set_rule(std::size_t group, UpdateRule rule);

  /// Updates the parameters by the sum of the gradients times `scale`, such as the inverse of a
  /// loss scale. Returns the norm of that before clipping, if there is a `max_norm`. Collective.
  ///
  /// A sum that is not finite is a `numeric` Error on all ranks. After any Error everything is as
  /// it was and the gradients are gone, so a program may catch it and go on to its next step.
  std::optional<double> step(double scale = 1);

  /// The parameters under their names, to add to a State beside the optimizer. Local.
  [[nodiscard]] State parameters() const;

  /// Adds the global tensors `name.state.PARAMETER.KEY`, where the keys are PyTorch's, and
  /// `fp32_param` for the master weights of a 16-bit parameter. It records the settings, and going
  /// on with others gives a warning. Local. A save or load during a step is an Error.
  void describe(State& state, const std::string& name);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
