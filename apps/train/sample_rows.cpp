#include "train/sample_rows.hpp"

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "weft/core/lanes.hpp"

namespace weft::app::simd {
namespace {

static_assert(tiles_per_block * tile_negatives <= block_tokens);

/// This thread's scratch space, aligned to a cache line.
float* scratch_of(std::int64_t floats) {
  constexpr std::size_t cache_line = 64;
  thread_local std::vector<float> storage;
  storage.resize(std::max(storage.size(), static_cast<std::size_t>(floats) + cache_line));
  void* start = storage.data();
  std::size_t room = storage.size() * sizeof(float);
  return static_cast<float*>(std::align(cache_line, 1, start, room));
}

}  // namespace

SampleRows::SampleRows(const GradientWork& work, std::int64_t sample)
    : dim(work.dim), true_dim_(work.dim) {
  const Pairs& pairs = work.pairs;
  const std::int32_t first_tile = pairs.first_tile[sample];
  const std::int32_t tiles = pairs.first_tile[sample + 1] - first_tile;
  if (tiles == 0) return;
  const std::int64_t first_centre = pairs.tile_list[first_tile].first_centre;
  const std::int64_t first_negative = pairs.first_negative(first_tile);
  centres = (tiles - 1) * tile_centres + pairs.tile_list[first_tile + tiles - 1].centres;
  negatives = tiles * tile_negatives;
  reach = pairs.reach + first_centre;

  // A short last tile repeats its last centre, so that the loops need not care.
  for (int at = 0; at < tiles * tile_centres; ++at) {
    const auto index = static_cast<std::size_t>(at);
    input[index] = work.input_rows[first_centre + std::min(at, centres - 1)];
    context[index] = work.output_rows[first_centre + std::min(at, centres - 1)];
    negative[index] = work.output_rows[first_negative + at];
  }
  input_gradients = work.input_gradients + first_centre * dim;
  context_gradients = work.output_gradients + first_centre * dim;
  negative_gradients = work.output_gradients + first_negative * dim;
  if (dim % lane_count != 0) pad();
}

void SampleRows::pad() {
  dim += lane_count - dim % lane_count;
  const std::int64_t part = negatives * dim;
  float* next = scratch_of(6 * part);
  for (auto* rows : {&input, &context, &negative}) {
    for (const float*& row : std::span(*rows).first(static_cast<std::size_t>(negatives))) {
      std::fill_n(next + dim - lane_count, lane_count, 0.0F);
      std::copy_n(row, true_dim_, next);
      row = next;
      next += dim;
    }
  }
  true_gradients_ = {input_gradients, context_gradients, negative_gradients};
  input_gradients = next;
  context_gradients = next + part;
  negative_gradients = next + 2 * part;
}

void SampleRows::finish() const {
  if (dim == true_dim_) return;
  const auto unpad = [&](const float* padded, int rows, float* target) {
    for (int row = 0; row < rows; ++row) {
      std::copy_n(padded + row * dim, true_dim_, target + row * true_dim_);
    }
  };
  unpad(input_gradients, centres, true_gradients_[0]);
  unpad(context_gradients, centres, true_gradients_[1]);
  unpad(negative_gradients, negatives, true_gradients_[2]);
}

}  // namespace weft::app::simd
