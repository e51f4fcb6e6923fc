#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "train/recipe.hpp"
#include "weft/core/lanes.hpp"
#include "weft/embedding/pulled_rows.hpp"

// The pairs of one step, and the arithmetic that both forms of the gradient kernel share.
namespace weft::app {

/// A centre's contexts are the `before` centres before it and the `after` centres after it.
struct Reach {
  std::uint8_t before;
  std::uint8_t after;
};

struct Tile {
  std::int32_t first_centre;
  std::int32_t centres;  ///< Fewer than `tile_centres` at the end of a sample.
};

/// One rank's share of a step. The arrays are in the memory of `Space`.
struct Pairs {
  std::int64_t samples = 0;
  std::int64_t centres = 0;
  std::int64_t tiles = 0;
  std::int64_t contexts = 0;  ///< Of all centres together.

  /// The centres' words, and then the negatives of each tile.
  const std::int64_t* words = nullptr;

  const Reach* reach = nullptr;              ///< For each centre.
  const Tile* tile_list = nullptr;           ///< For each tile.
  const std::int32_t* first_tile = nullptr;  ///< For each sample, and one more.

  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t first_negative(std::int64_t tile) const {
    return centres + tile * tile_negatives;
  }
  [[nodiscard]] std::int64_t word_count() const { return first_negative(tiles); }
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
  PulledRows input_rows;      ///< For each centre.
  PulledRows output_rows;     ///< For each of `pairs.words`.
  float* input_gradients = nullptr;
  float* output_gradients = nullptr;
};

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
