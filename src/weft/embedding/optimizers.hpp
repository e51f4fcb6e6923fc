#pragma once

#include <variant>

// Sparse optimizers: only the rows that a step names change. Below, g is the sum of a row's
// gradients in the step, over all ranks and lookups, and t counts the table's steps. State starts
// at zero. Weight decay, too, reaches only the rows that a step names.
namespace weft {

/// w -= rate * g
struct Sgd {
  float rate = 0.01F;
  float weight_decay = 0;  ///< First, g += weight_decay * w.
};

/// PyTorch's: s += g * g;   w -= rate / (1 + (t - 1) * rate_decay) * g / (sqrt(s) + epsilon)
struct Adagrad {
  float rate = 0.01F;
  float epsilon = 1e-10F;
  float rate_decay = 0;
  float initial_sum = 0;  ///< Of s.

  /// DGL's: g is the mean of the row's gradients.
  bool average = false;

  /// DGL's `optim.SparseAdagrad`, but not its distributed one: sqrt(s + epsilon).
  bool epsilon_under_root = false;
  float weight_decay = 0;  ///< First, g += weight_decay * w.
};

/// FBGEMM's, with one s for each row: s += mean(g * g);   w -= rate * g / (sqrt(s) + epsilon)
struct RowwiseAdagrad {
  float rate = 0.01F;
  float epsilon = 1e-8F;
  float weight_decay = 0;  ///< As in AdamW: first, w *= 1 - rate * weight_decay.
};

/// PyTorch's `SparseAdam`: m += (1 - beta1) * (g - m);   v += (1 - beta2) * (g * g - v);
///   w -= rate * sqrt(1 - beta2^t) / (1 - beta1^t) * m / (sqrt(v) + epsilon)
struct Adam {
  float rate = 0.001F;
  double beta1 = 0.9;
  double beta2 = 0.999;
  float epsilon = 1e-8F;

  /// DGL's: g is the mean of the row's gradients.
  bool average = false;

  /// DGL's: t counts the row's own steps, and epsilon is added after v's bias correction.
  bool count_by_row = false;
  float weight_decay = 0;  ///< As in AdamW: first, w *= 1 - rate * weight_decay.
};

using Optimizer = std::variant<Sgd, Adagrad, RowwiseAdagrad, Adam>;

}  // namespace weft
