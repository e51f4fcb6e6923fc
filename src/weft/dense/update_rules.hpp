#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "weft/core/views.hpp"

// How a ShardedOptimizer changes a weight w, given its gradient g. State starts at zero, and t
// counts the steps in which the parameter was used.
namespace weft {

/// PyTorch's, with its defaults: w *= 1 - rate * weight_decay;   m += (1 - beta1) * (g - m);
///   v = beta2 * v + (1 - beta2) * g * g;
///   w -= rate / (1 - beta1^t) * m / (sqrt(v) / sqrt(1 - beta2^t) + epsilon)
struct AdamW {
  double rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 1e-2;
};

/// PyTorch's `SGD`: g += weight_decay * w;   b = momentum * b + (1 - dampening) * g;
///   w -= rate * b
/// The first step is not dampened. With a momentum of 0 it keeps no b, and steps along g. That
/// is PyTorch's default, but not this one's.
struct MomentumSgd {
  double rate = 1e-3;
  double momentum = 0.9;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;  ///< w -= rate * (g + momentum * b)
};

/// What a CustomRule is told of the step.
struct RuleStep {
  float rate;
  std::int64_t number;  ///< t, from 1.
};

namespace detail {

inline constexpr int max_rule_states = 4;

/// One stretch of a parameter.
struct RuleArrays {
  RuleStep step;
  std::int64_t count;
  float* weights;
  const float* gradients;
  float scale;  ///< Of the gradients.
  int state_count;
  float* states[max_rule_states];
};

template <class Update>
struct ApplyCustomRule {
  Update update;
  RuleArrays arrays;

  KOKKOS_INLINE_FUNCTION void operator()(std::int64_t at) const {
    float state[max_rule_states] = {};
    for (int index = 0; index < max_rule_states; ++index) {
      if (index < arrays.state_count) state[index] = arrays.states[index][at];
    }
    update(arrays.step, arrays.weights[at], arrays.gradients[at] * arrays.scale, state);
    for (int index = 0; index < max_rule_states; ++index) {
      if (index < arrays.state_count) arrays.states[index][at] = state[index];
    }
  }
};

struct RuleCalls;

}  // namespace detail

/// An elementwise rule of your own.
class CustomRule {
 public:
  /// `settings` is what a checkpoint records of it, such as "Lion, betas 0.9 and 0.99". `state`
  /// names up to 4 floats that it keeps for each weight. A kernel calls `update` for each weight as
  ///
  ///     update(const RuleStep& step, float& weight, float gradient, float* state)
  template <class Update>
  CustomRule(std::string settings, std::vector<std::string> state, double first_rate,
             const Update& update)
      : rate(first_rate),
        settings_(std::move(settings)),
        state_(std::move(state)),
        launch_([update](const Space& space, const detail::RuleArrays& arrays) {
          Kokkos::parallel_for("weft::dense::custom_rule", Range(space, 0, arrays.count),
                               detail::ApplyCustomRule<Update>{update, arrays});
        }) {}

  double rate;

 private:
  friend detail::RuleCalls;

  std::string settings_;
  std::vector<std::string> state_;
  std::function<void(const Space&, const detail::RuleArrays&)> launch_;
};

using UpdateRule = std::variant<AdamW, MomentumSgd, CustomRule>;

}  // namespace weft
