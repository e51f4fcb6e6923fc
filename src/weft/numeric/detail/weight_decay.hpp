#pragma once

#include "weft/core/lanes.hpp"

// PyTorch's two kinds of weight decay, for dense and sparse optimizers alike.
namespace weft::detail {

/// SGD's and Adagrad's: the gradient, with the decay added to it.
template <bool HasFma>
WEFT_HOST_DEVICE float with_decay(float gradient, float decay, float weight) {
  // Without decay, an infinite weight must not make a NaN.
  return multiply_add<HasFma>(decay, decay != 0 ? weight : 0, gradient);
}

/// AdamW's: what a weight is multiplied by, before its update.
inline float decay_factor(double rate, double decay) {
  return static_cast<float>(1 - rate * decay);
}

}  // namespace weft::detail
