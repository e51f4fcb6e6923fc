#include "weft/embedding/detail/update/optimizer_state.hpp"

#include <cmath>

#include "weft/core/detail/fail.hpp"
#include "weft/embedding/detail/keyed/keyed_rows.hpp"

namespace weft::detail {
namespace {

/// All that any optimizer has.
OptimizerRule constants_of(const Optimizer& optimizer) {
  if (const auto* const sgd = std::get_if<Sgd>(&optimizer))
    return {.kind = OptimizerRule::Kind::sgd, .rate = sgd->rate};
  if (const auto* const rowwise = std::get_if<RowwiseAdagrad>(&optimizer)) {
    return {.kind = OptimizerRule::Kind::rowwise_adagrad,
            .rate = rowwise->rate,
            .epsilon = rowwise->epsilon};
  }
  if (const auto* const adagrad = std::get_if<Adagrad>(&optimizer)) {
    return {.kind = OptimizerRule::Kind::adagrad,
            .rate = adagrad->rate,
            .epsilon = adagrad->epsilon,
            .average = adagrad->average,
            .is_dgls = adagrad->epsilon_under_root,
            .rate_decay = adagrad->rate_decay};
  }
  const Adam& adam = std::get<Adam>(optimizer);
  return {.kind = OptimizerRule::Kind::adam,
          .rate = adam.rate,
          .epsilon = adam.epsilon,
          .average = adam.average,
          .is_dgls = adam.count_by_row,
          .beta1 = adam.beta1,
          .beta2 = adam.beta2};
}

float weight_decay_of(const Optimizer& optimizer) {
  return std::visit([](const auto& held) { return held.weight_decay; }, optimizer);
}

float initial_sum_of(const Optimizer& optimizer) {
  const auto* const adagrad = std::get_if<Adagrad>(&optimizer);
  return adagrad != nullptr ? adagrad->initial_sum : 0;
}

/// The settings that are 0 unless given.
std::array<std::pair<const char*, float>, 3> optional_numbers_of(const Optimizer& optimizer) {
  return {{{"rate_decay", constants_of(optimizer).rate_decay},
           {"initial_sum", initial_sum_of(optimizer)},
           {"weight_decay", weight_decay_of(optimizer)}}};
}

}  // namespace

float& rate_of(Optimizer& optimizer) {
  return std::visit([](auto& held) -> float& { return held.rate; }, optimizer);
}

void check_rate(float rate) {
  if (!std::isfinite(rate) || rate < 0) bad_input("table: the rate is {}; use 0 or more", rate);
}

void check_optimizer(const Optimizer& optimizer) {
  const OptimizerRule rule = constants_of(optimizer);
  check_rate(rule.rate);
  if (!std::isnormal(rule.epsilon) || rule.epsilon < 0)
    bad_input("table: epsilon is {}; use a number above 0", rule.epsilon);
  for (const auto& [name, value] : optional_numbers_of(optimizer)) {
    if (!std::isfinite(value) || value < 0)
      bad_input("table: {} is {}; use 0 or more", name, value);
  }
  for (const double beta : {rule.beta1, rule.beta2}) {
    if (std::isnan(beta) || beta < 0 || beta >= 1)
      bad_input("table: a beta is {}; use 0 or more, and under 1", beta);
  }
}

// Checkpoints record it, so leave out a new setting for as long as it has its default.
std::string to_string(const Optimizer& optimizer) {
  using Kind = OptimizerRule::Kind;
  const OptimizerRule rule = constants_of(optimizer);
  std::string text = fmt::format(
      "{}, rate {}", std::array{"SGD", "Adagrad", "row-wise Adagrad", "Adam"}.at(optimizer.index()),
      rule.rate);
  if (rule.kind != Kind::sgd) text += fmt::format(", epsilon {}", rule.epsilon);
  if (rule.kind == Kind::adam) text += fmt::format(", betas {} and {}", rule.beta1, rule.beta2);
  for (const auto& [name, value] : optional_numbers_of(optimizer)) {
    if (value != 0) text += fmt::format(", {} {}", name, value);
  }
  if (rule.average) text += ", average";
  if (rule.is_dgls) text += rule.kind == Kind::adam ? ", count_by_row" : ", epsilon_under_root";
  return text;
}

std::vector<RowArray> arrays_for(const Optimizer& optimizer, int dim) {
  const OptimizerRule rule = constants_of(optimizer);
  std::vector<RowArray> arrays{{"weight", ElementType::f32, dim}};
  if (rule.kind == OptimizerRule::Kind::adagrad)
    arrays.push_back({"sum", ElementType::f32, dim, true, initial_sum_of(optimizer)});
  if (rule.kind == OptimizerRule::Kind::rowwise_adagrad)
    arrays.push_back({"squares", ElementType::f32, 1, false});
  if (rule.kind != OptimizerRule::Kind::adam) return arrays;
  arrays.push_back({"exp_avg_sq", ElementType::f32, dim});
  arrays.push_back({"exp_avg", ElementType::f32, dim});
  if (rule.is_dgls) arrays.push_back({"row_steps", ElementType::u32, 1, false});
  return arrays;
}

bool counts_steps(const Optimizer& optimizer) {
  return std::holds_alternative<Adagrad>(optimizer) || std::holds_alternative<Adam>(optimizer);
}

void update_shard(const Shard& shard, RowUpdate update, std::int64_t runs) {
  OptimizerRule& rule = update.rule = constants_of(shard.optimizer);
  const auto array = [&](std::size_t index) {
    return index < shard.arrays.size() ? shard.arrays[index].values.data() : nullptr;
  };
  rule.step = shard.steps + 1;
  rule.weight_decay = weight_decay_of(shard.optimizer);
  rule.decay_factor = decay_factor(rule.rate, rule.weight_decay);
  rule.weights = array(0);
  rule.squares = array(1);
  rule.means = array(2);
  rule.row_steps = reinterpret_cast<std::uint32_t*>(array(3));
  if (shard.keyed) update.totals = shard.keyed->admit(update.totals, runs);
  shard.changes->mark(shard.router.space, update.totals, runs);
  update_rows(shard.router.space, update, runs);
}

}  // namespace weft::detail
