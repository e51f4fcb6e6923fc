#include "weft/dense/detail/rule_calls.hpp"

#include <set>

#include "weft/core/detail/fail.hpp"
#include "weft/numeric/detail/dense/kernels.hpp"
#include "weft/numeric/detail/optimizer_rule.hpp"

namespace weft::detail {
namespace {

void require_from_zero(const char* name, double value) {
  if (std::isnan(value) || value < 0 || value > std::numeric_limits<float>::max())
    bad_input("optimizer: {} is {}; use 0 or more", name, value);
}

void check_settings(const AdamW& rule) {
  require_from_zero("weight_decay", rule.weight_decay);
  require_from_zero("epsilon", rule.epsilon);
  // A weight whose gradients have all been 0 would become NaN.
  if (static_cast<float>(rule.epsilon) == 0)
    bad_input("optimizer: epsilon is {}; use a float above 0", rule.epsilon);
  for (const double beta : {rule.beta1, rule.beta2}) {
    if (std::isnan(beta) || beta < 0 || beta >= 1)
      bad_input("optimizer: a beta is {}; use 0 or more, and under 1", beta);
  }
}

void check_settings(const MomentumSgd& rule) {
  require_from_zero("weight_decay", rule.weight_decay);
  require_from_zero("momentum", rule.momentum);
  require_from_zero("dampening", rule.dampening);
  if (rule.nesterov && (rule.momentum == 0 || rule.dampening != 0)) {
    bad_input(
        "optimizer: nesterov has momentum {} and dampening {}; give it momentum, and no dampening",
        rule.momentum, rule.dampening);
  }
}

// Scalars are worked out as doubles and rounded once, as PyTorch's are.
AdamWUpdate update_for(const AdamW& rule, const RuleArrays& arrays) {
  const std::int64_t step = arrays.step.number;

  return {.weights = arrays.weights,
          .gradients = arrays.gradients,
          .means = arrays.states[0],
          .squares = arrays.states[1],
          .scale = arrays.scale,
          .decay_factor = decay_factor(rule.rate, rule.weight_decay),
          .one_minus_beta1 = static_cast<float>(1 - rule.beta1),
          .beta2 = static_cast<float>(rule.beta2),
          .one_minus_beta2 = static_cast<float>(1 - rule.beta2),
          .root_of_correction = static_cast<float>(std::sqrt(1 - integer_power(rule.beta2, step))),
          .epsilon = static_cast<float>(rule.epsilon),
          .step = static_cast<float>(-rule.rate / (1 - integer_power(rule.beta1, step)))};
}

template <bool HasMomentum>
Elementwise update_for(const MomentumSgd& rule, const RuleArrays& arrays) {
  const auto undampened = static_cast<float>(1 - rule.dampening);
  return SgdUpdate<HasMomentum>{
      .weights = arrays.weights,
      .gradients = arrays.gradients,
      .velocities = arrays.states[0],
      .scale = arrays.scale,
      .decay = static_cast<float>(rule.weight_decay),
      .momentum = static_cast<float>(rule.momentum),
      .one_minus_dampening = undampened,
      .share_at_rest = arrays.step.number == 1 ? 1 : undampened,
      .share_of_velocity = rule.nesterov ? static_cast<float>(rule.momentum) : 1,
      .share_of_gradient = rule.nesterov ? 1.0F : 0.0F,
      .step = static_cast<float>(-rule.rate)};
}

}  // namespace

double& RuleCalls::rate_of(UpdateRule& rule) {
  return std::visit([](auto& held) -> double& { return held.rate; }, rule);
}

void RuleCalls::check_rate(double rate) {
  require_from_zero("the rate", rate);
}

void RuleCalls::check(const UpdateRule& rule) {
  check_rate(std::visit([](const auto& held) { return held.rate; }, rule));
  if (const auto* const adam = std::get_if<AdamW>(&rule)) return check_settings(*adam);
  if (const auto* const sgd = std::get_if<MomentumSgd>(&rule)) return check_settings(*sgd);
  const std::vector<std::string> state = state_of(rule);
  if (std::ssize(state) > max_rule_states)
    bad_input("optimizer: a rule keeps {} floats; use up to {}", state.size(), +max_rule_states);
  std::set<std::string> taken{"", "step", "fp32_param"};
  for (const std::string& name : state) {
    if (!taken.insert(name).second)
      bad_input("optimizer: a rule's state is named '{}'; give each a name of its own", name);
  }
}

std::string RuleCalls::text_of(const UpdateRule& rule) {
  if (const auto* const adam = std::get_if<AdamW>(&rule)) {
    return fmt::format("AdamW, rate {}, betas {} and {}, epsilon {}, weight_decay {}", adam->rate,
                       adam->beta1, adam->beta2, adam->epsilon, adam->weight_decay);
  }
  if (const auto* const sgd = std::get_if<MomentumSgd>(&rule)) {
    return fmt::format("SGD, rate {}, momentum {}, dampening {}, weight_decay {}{}", sgd->rate,
                       sgd->momentum, sgd->dampening, sgd->weight_decay,
                       sgd->nesterov ? ", nesterov" : "");
  }
  const auto& custom = std::get<CustomRule>(rule);
  return fmt::format("{}, rate {}", custom.settings_, custom.rate);
}

std::vector<std::string> RuleCalls::state_of(const UpdateRule& rule) {
  if (const auto* const custom = std::get_if<CustomRule>(&rule)) return custom->state_;
  if (std::holds_alternative<AdamW>(rule)) return {"exp_avg", "exp_avg_sq"};
  if (std::get<MomentumSgd>(rule).momentum == 0) return {};
  return {"momentum_buffer"};
}

bool RuleCalls::counts_steps(const UpdateRule& rule) {
  const auto* const sgd = std::get_if<MomentumSgd>(&rule);
  return sgd == nullptr || (sgd->momentum != 0 && sgd->dampening != 0);
}

void RuleCalls::apply(const Space& space, const UpdateRule& rule, const RuleArrays& arrays) {
  if (const auto* const adam = std::get_if<AdamW>(&rule))
    return apply_each(space, "weft::dense::adamw", update_for(*adam, arrays), arrays.count);
  if (const auto* const sgd = std::get_if<MomentumSgd>(&rule)) {
    return apply_each(
        space, "weft::dense::sgd",
        sgd->momentum != 0 ? update_for<true>(*sgd, arrays) : update_for<false>(*sgd, arrays),
        arrays.count);
  }
  std::get<CustomRule>(rule).launch_(space, arrays);
}

}  // namespace weft::detail
