#pragma once

#include <cmath>
#include <variant>

#include "weft/core/float16.hpp"

#include "weft/numeric/detail/weight_decay.hpp"

// The arguments of the kernels in kernels.hpp, and the arithmetic that their two forms share. An
// *elementwise* operation has an `apply` for one position of its arrays.
namespace weft::detail {

/// The type of a gradient that is all zeros, and has no memory.
struct NoGradient {};

/// Pushes `values` on a stack of sums, and merges it with the `merges` sums under it.
template <class T>
struct PushSum {
  static constexpr int most_merges = 3;

  const T* values;
  int merges;
  const float* under[most_merges];  ///< From the top down.
  float* result;

  template <bool HasFma>
  WEFT_HOST_DEVICE void apply(std::int64_t at) const {
    float sum = 0;  // NOLINT(misc-const-correctness): for some types
    if constexpr (!std::is_same_v<T, NoGradient>) sum = static_cast<float>(values[at]);
    if (merges > 0) sum = under[0][at] + sum;
    if (merges > 1) sum = under[1][at] + sum;
    if (merges > 2) sum = under[2][at] + sum;
    result[at] = sum;
  }
};

template <class T>
struct RoundWeights {
  const float* weights;
  T* rounded;

  template <bool HasFma>
  WEFT_HOST_DEVICE void apply(std::int64_t at) const {
    rounded[at] = T(weights[at]);
  }
};

/// A master weight that does not round to its parameter is stale: the program has set the
/// parameter.
template <class T>
struct RefreshMasters {
  const T* parameters;
  float* masters;

  template <bool HasFma>
  WEFT_HOST_DEVICE void apply(std::int64_t at) const {
    const float master = masters[at];
    const auto given = static_cast<float>(parameters[at]);
    masters[at] = T(master).bits == parameters[at].bits ? master : given;
  }
};

/// Each operation is where PyTorch has it, fused or not.
struct AdamWUpdate {
  float* weights;
  const float* gradients;
  float* means;
  float* squares;
  float scale;  ///< Of the gradients.
  float decay_factor;
  float one_minus_beta1;
  float beta2;
  float one_minus_beta2;
  float root_of_correction;

  float epsilon;
  float step;  ///< Negative.

  template <bool HasFma>
  WEFT_HOST_DEVICE void apply(std::int64_t at) const {
    const float gradient = gradients[at] * scale;
    const float before = means[at];
    const bool is_nearer_before = one_minus_beta1 < 0.5F;
    const float mean =
        multiply_add<HasFma>(is_nearer_before ? one_minus_beta1 : one_minus_beta1 - 1,
                             gradient - before, is_nearer_before ? before : gradient);
    const float square =
        multiply_add<HasFma>(one_minus_beta2 * gradient, gradient, squares[at] * beta2);
    means[at] = mean;
    squares[at] = square;
    weights[at] = weights[at] * decay_factor +
                  step * mean / (std::sqrt(square) / root_of_correction + epsilon);
  }
};

template <bool HasMomentum>
struct SgdUpdate {
  float* weights;
  const float* gradients;
  float* velocities;
  float scale;
  float decay;
  float momentum;
  float one_minus_dampening;
  /// The share of the gradient that a velocity of 0 takes: all, in the first step. PyTorch stores
  /// no count of steps for SGD, so any other velocity shows that the step is not really the first.
  float share_at_rest;
  // What the direction has of each. A test for Nesterov's would keep SSE4 from vectorising.
  float share_of_velocity;
  float share_of_gradient;
  float step;  ///< Negative.

  template <bool HasFma>
  WEFT_HOST_DEVICE void apply(std::int64_t at) const {
    // NOLINTNEXTLINE(misc-const-correctness): with momentum
    float direction = with_decay<HasFma>(gradients[at] * scale, decay, weights[at]);
    if constexpr (HasMomentum) {
      const float before = velocities[at];
      const float velocity = multiply_add<HasFma>(before == 0 ? share_at_rest : one_minus_dampening,
                                                  direction, before * momentum);
      velocities[at] = velocity;
      direction = multiply_add<HasFma>(share_of_velocity, velocity, share_of_gradient * direction);
    }
    weights[at] = multiply_add<HasFma>(step, direction, weights[at]);
  }
};

using Elementwise =
    std::variant<PushSum<float>, PushSum<BFloat16>, PushSum<Float16>, PushSum<NoGradient>,
                 RoundWeights<BFloat16>, RoundWeights<Float16>, RefreshMasters<BFloat16>,
                 RefreshMasters<Float16>, AdamWUpdate, SgdUpdate<false>, SgdUpdate<true>>;

/// The stack is never deeper than this, for up to 2^20 microbatches.
inline constexpr int max_tree_depth = 21;

/// A subtree that some rank has summed.
struct TreeInput {
  const float* own;  ///< All of this rank's sum; null for another rank's.
  int received;      ///< Which of the received parts is another rank's.
  int merges;
};

/// Sums the subtrees of all ranks, for the part of a bucket that this rank owns.
struct TreeTop {
  const TreeInput* inputs;
  int input_count;
  std::int64_t first;  ///< The part's place in this rank's sums.
  std::int64_t count;
  const float* received;  ///< Parts of `count` elements, end to end.
  float* result;          ///< It may be the part of one of this rank's sums.
  int* is_not_finite;     ///< Set to 1 if a result is not.

  [[nodiscard]] WEFT_HOST_DEVICE const float* values_of(const TreeInput& input) const {
    return input.own != nullptr ? input.own + first : received + input.received * count;
  }
};

/// Which NaN a sum gives is up to the processor and the compiler.
WEFT_HOST_DEVICE inline float with_one_nan(float sum) {
  const bool is_nan = (same_bits<std::uint32_t>(sum) & float_magnitude) > float_infinity;
  return is_nan ? same_bits<float>(0x7FC0'0000U) : sum;
}

// The host's forms, for the elements in [begin, end). Each picks its instruction set when it runs.
namespace simd {
void apply_each(const Elementwise& operation, std::int64_t begin, std::int64_t end);
/// Returns whether all results are finite, and leaves `is_not_finite` alone.
bool finish_tree(const TreeTop& top, std::int64_t begin, std::int64_t end);
}  // namespace simd

}  // namespace weft::detail
