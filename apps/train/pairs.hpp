#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "train/recipe.hpp"
#include "weft/core/lanes.hpp"

// The pairs of one step, and the arithmetic that both forms of the gradient kernel share.
namespace weft::app {

/// A centre's contexts are the `before` centres before it and the `after` centres after it.
struct Reach {
  std::uint8_t before;
  std::uint8_t after;
};

/// Where one sample's centres and negatives are in their lists.
struct SampleSpan {
  std::int32_t first_centre;
  std::int32_t centres;
  std::int32_t first_negative;
};

/// Fills the places of a list that no sample has.
inline constexpr std::int64_t no_word = -1;

/// One rank's share of a step. The arrays are in the memory of `Space`.
///
/// Kernels number its rows in one sequence: the centres' input rows, then their output rows, and
/// then the negatives' output rows.
struct Pairs {
  std::int64_t samples = 0;
  std::int64_t centres = 0;  ///< This and the next are lengths of lists, with any gaps.
  std::int64_t negatives = 0;
  int tile_negatives = 0;

  const std::int64_t* words = nullptr;  ///< The centres', and then the negatives.
  const Reach* reach = nullptr;         ///< For each centre.
  const SampleSpan* spans = nullptr;    ///< For each sample.

  [[nodiscard]] WEFT_HOST_DEVICE int tile_centres() const {
    return centres_per_negative * tile_negatives;
  }
  [[nodiscard]] WEFT_HOST_DEVICE int negatives_for(int centres_of_sample) const {
    return (centres_of_sample + tile_centres() - 1) / tile_centres() * tile_negatives;
  }

  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t context_row(std::int64_t centre) const {
    return centres + centre;
  }
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t negative_row(std::int64_t negative) const {
    return 2 * centres + negative;
  }
};

/// Loss is added up in integers, so that what is decided from it does not depend on the ranks.
inline constexpr float loss_units_per_one = 4096;

struct Loss {
  std::int64_t units = 0;
  std::int64_t contexts = 0;  ///< The number of pairs with a context.

  Loss& operator+=(const Loss& other) {
    units += other.units;
    contexts += other.contexts;
    return *this;
  }

  /// For one context and its negatives.
  [[nodiscard]] double mean() const {
    return static_cast<double>(units) / loss_units_per_one / static_cast<double>(contexts);
  }
};

/// The arguments of the gradient kernel. Every sum in it has a fixed order:
/// - a score is a dot product in lane order;
/// - a centre's input gradient adds up its tile's negatives, and then its contexts, in order;
/// - a negative's gradient adds up its tile's centres in order, and a context's adds up those that
///   reach it in reverse order.
struct GradientWork {
  Pairs pairs;
  int dim = 0;
  int window = 0;
  float negative_weight = 0;  ///< Of each shared negative, for each context of the centre.
};

/// A step's tallies. The gradient kernel adds to the first two, and the ranks vote in the others.
enum Tally {
  loss_tally,
  context_tally,
  save_votes,
  report_votes,
  stop_votes,
  failure_votes,
  tally_count
};

using Tallies = std::array<std::int64_t, tally_count>;

struct PairOutcome {
  float slope;  ///< Of the loss, against the score.
  std::int32_t loss_units;
};

/// The loss `weight * log(1 + exp(sign * score))`, where `sign` is -1 for a context and +1 for a
/// negative. It uses polynomials, because `exp` and `log` round differently between libraries, and
/// has no branch, so that a loop over it vectorises. The slope is good to 1e-5 of its size.
template <bool HasFma = true>
WEFT_HOST_DEVICE inline PairOutcome pair_outcome(float score, float sign, float weight) {
  constexpr float cap = 30;  // keeps every product far from the slow subnormal floats
  const float size = std::fabs(score) < cap ? std::fabs(score) : cap;

  // small = exp(-size) = 2^whole * 2^fraction. Adding `rounder` leaves `whole` in the low bits.
  constexpr float rounder = 0x1.8p23F;
  const float power = size * -1.44269504F;
  const float shifted = power + rounder;
  const float fraction = power - (shifted - rounder);
  float small = multiply_add<HasFma>(fraction, 0.00133907926F, 0.00966638334F);
  small = multiply_add<HasFma>(fraction, small, 0.0555035735F);
  small = multiply_add<HasFma>(fraction, small, 0.240223488F);
  small = multiply_add<HasFma>(fraction, small, 0.693147188F);
  small = multiply_add<HasFma>(fraction, small, 1.0F);
  std::uint32_t bits = 0;
  std::memcpy(&bits, &shifted, sizeof bits);
  bits = (bits + 127) << 23U;
  float scale = 0;
  std::memcpy(&scale, &bits, sizeof scale);
  small *= scale;

  // log(1 + small) / small
  float ratio = multiply_add<HasFma>(small, 0.04155202F, -0.15784172F);
  ratio = multiply_add<HasFma>(small, ratio, 0.30656458F);
  ratio = multiply_add<HasFma>(small, ratio, -0.49703208F);
  ratio = multiply_add<HasFma>(small, ratio, 0.99994511F);

  const bool is_right = sign * score < 0;
  const float loss = multiply_add<HasFma>(small, ratio, is_right ? 0.0F : size);
  return {sign * weight * ((is_right ? small : 1.0F) / (1 + small)),
          static_cast<std::int32_t>(multiply_add<HasFma>(weight * loss, loss_units_per_one, 0.5F))};
}

}  // namespace weft::app
