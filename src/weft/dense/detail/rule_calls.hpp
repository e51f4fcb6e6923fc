#pragma once

#include "weft/dense/update_rules.hpp"

namespace weft::detail {

/// All that an optimizer asks of a rule. Local.
struct RuleCalls {
  static double& rate_of(UpdateRule& rule);
  static void check_rate(double rate);
  static void check(const UpdateRule& rule);
  /// Checkpoints record it, so leave out a new setting for as long as it has its default.
  static std::string text_of(const UpdateRule& rule);
  /// The names of its arrays, which are PyTorch's.
  static std::vector<std::string> state_of(const UpdateRule& rule);
  /// Whether the number of steps is part of its state.
  static bool counts_steps(const UpdateRule& rule);
  static void apply(const Space& space, const UpdateRule& rule, const RuleArrays& arrays);
};

}  // namespace weft::detail
