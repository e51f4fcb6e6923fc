#pragma once

#include <cstdint>

// Skip-gram with negative sampling, arranged for matrix products.
//
// Frequent words are thinned out of each sample, and every word that is left is a *centre*. Its
// *contexts* are the centres near it in the same document. Up to 64 consecutive centres form a
// *tile*, and share 16 *negatives*, words drawn at random. A *pair* scores a centre's input
// row against the output row of a context, which should score high, or of a negative, which should
// score low. The input rows are the result.
namespace weft::app {

inline constexpr int block_tokens = 256;
inline constexpr int tile_centres = 64;
inline constexpr int tile_negatives = 16;
inline constexpr int tiles_per_block = block_tokens / tile_centres;
inline constexpr int max_window = 64;
inline constexpr int max_negatives = 64;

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
};

}  // namespace weft::app
