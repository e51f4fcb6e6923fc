#pragma once

#include <cstdint>

// Skip-gram with negative sampling, arranged for matrix products.
//
// Frequent words are thinned out of each sample, and every word that is left is a *centre*. Its
// *contexts* are the centres near it in the same document. Consecutive centres form a *tile*, and
// share a few *negatives*, words drawn at random. A *pair* scores a centre's input row against the
// output row of a context, which should score high, or of a negative, which should score low. The
// input rows are the result.
namespace weft::app {

inline constexpr int block_tokens = 256;
inline constexpr int max_dim = 4096;
inline constexpr int max_window = 64;
inline constexpr int max_negatives = 64;

/// A tile has this many centres for each of its negatives, or fewer at the end of a sample.
inline constexpr int centres_per_negative = 4;
inline constexpr int block_negatives = block_tokens / centres_per_negative;

/// The arithmetic and the random choices. Any change to them needs a new one, since a stored run
/// goes on with its own.
enum class Method {
  skip_gram_1,  ///< Tiles share 16 negatives, and the units of sums come from measured gradients.
  skip_gram_2,  ///< Tiles share 8, and gradients are clipped and summed in one fused step.
};

/// With the data, these decide the result.
struct Recipe {
  std::int64_t dim = 128;
  std::int64_t window = 5;
  std::int64_t negatives = 5;  ///< For each context. The shared negatives are weighted to match.
  double sample = 1e-3;
  double rate = 0.6;
  std::int64_t epochs = 5;
  std::int64_t batch = 0;  ///< Blocks in a step; 0 chooses by the size of the data.
  std::int64_t seed = 1;
  Method method = Method::skip_gram_2;
  double held_out = 0;  ///< The share of the data, at its end, that is not trained on.

  [[nodiscard]] int tile_negatives() const { return method == Method::skip_gram_1 ? 16 : 8; }
};

}  // namespace weft::app
