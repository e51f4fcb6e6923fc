#pragma once

#include <cmath>
#include <cstdint>

#include "weft/numeric/detail/weight_decay.hpp"

// The optimizers' arithmetic, which both forms of the update kernel share. It uses only operations
// whose results IEEE 754 fixes.
namespace weft::detail {

WEFT_HOST_DEVICE inline double integer_power(double base, std::int64_t exponent) {
  double power = 1;
  for (; exponent > 0; exponent >>= 1, base *= base) power *= (exponent & 1) != 0 ? base : 1;
  return power;
}

/// What is the same for all columns of a row in a step.
struct RowFactors {
  float step;  ///< Negative.
  float correction = 1;
};

struct OptimizerRule {
  enum class Kind { sgd, adagrad, rowwise_adagrad, adam };

  Kind kind;
  float rate;
  float epsilon = 1;
  bool average = false;
  bool is_dgls = false;
  float rate_decay = 0;
  double beta1 = 0;
  double beta2 = 0;
  float weight_decay = 0;
  float decay_factor = 1;  ///< For the kinds whose decay is not in the gradient.

  std::int64_t step = 1;
  float* weights = nullptr;
  float* squares = nullptr;
  float* means = nullptr;
  std::uint32_t* row_steps = nullptr;

  /// Advances the row's own state. `mean_square` of its gradient matters to row-wise Adagrad alone.
  [[nodiscard]] WEFT_HOST_DEVICE RowFactors begin_row(std::int64_t row, float mean_square) const {
    if (kind == Kind::rowwise_adagrad) {
      squares[row] += mean_square;
      return {-rate / (std::sqrt(squares[row]) + epsilon)};
    }
    if (kind != Kind::adam)
      return {static_cast<float>(-rate / (1 + static_cast<double>(step - 1) * rate_decay))};
    if (is_dgls && row_steps[row] != UINT32_MAX) ++row_steps[row];
    const std::int64_t count = is_dgls ? row_steps[row] : step;
    const double corrected = -rate / (1 - integer_power(beta1, count));
    const double second = 1 - integer_power(beta2, count);
    if (is_dgls) return {static_cast<float>(corrected), static_cast<float>(1 / second)};
    return {static_cast<float>(corrected * std::sqrt(second))};
  }

  /// Updates element `at` of the shard.
  template <Kind OfKind, bool HasFma = true>
  WEFT_HOST_DEVICE void apply(RowFactors factors, std::int64_t at, float gradient) const {
    constexpr bool decays_gradient = OfKind == Kind::sgd || OfKind == Kind::adagrad;
    const float weight = decays_gradient ? weights[at] : weights[at] * decay_factor;
    if constexpr (decays_gradient) gradient = with_decay<HasFma>(gradient, weight_decay, weight);
    float direction = gradient;  // NOLINT(misc-const-correctness): for some kinds
    if constexpr (OfKind == Kind::adagrad) {
      squares[at] = multiply_add<HasFma>(gradient, gradient, squares[at]);
      const float under_root = is_dgls ? epsilon : 0;
      direction = gradient / (std::sqrt(squares[at] + under_root) + (epsilon - under_root));
    } else if constexpr (OfKind == Kind::adam) {
      means[at] += static_cast<float>(1 - beta1) * (gradient - means[at]);
      squares[at] += static_cast<float>(1 - beta2) * (gradient * gradient - squares[at]);
      direction = means[at] / (std::sqrt(squares[at] * factors.correction) + epsilon);
    }
    weights[at] = multiply_add<HasFma>(factors.step, direction, weight);
  }
};

}  // namespace weft::detail
