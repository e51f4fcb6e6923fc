#include "train/gradients/sample_rows.hpp"

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "weft/core/lanes.hpp"

namespace weft::app::simd {
namespace {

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
  const Tile last = pairs.tile_list[first_tile + tiles - 1];
  centres = static_cast<std::size_t>(last.first_centre + last.centres - first_centre);
  negatives = static_cast<std::size_t>(tiles) * tile_negatives;
  reach = pairs.reach + first_centre;

  for (std::size_t at = 0; at < centres; ++at) {
    input[at] = work.input_rows[first_centre + static_cast<std::int64_t>(at)];
    context[at] = work.output_rows[first_centre + static_cast<std::int64_t>(at)];
  }
  for (std::size_t at = 0; at < negatives; ++at) {
    negative[at] = work.output_rows[first_negative + static_cast<std::int64_t>(at)];
  }
  input_gradients = work.input_gradients + first_centre * dim;
  context_gradients = work.output_gradients + first_centre * dim;
  negative_gradients = work.output_gradients + first_negative * dim;
  if (dim % lane_count != 0) pad();
  std::fill_n(input.begin() + centres, tile_centres - last.centres, input[centres - 1]);
  std::fill_n(context.begin() + centres, tile_centres - last.centres, context[centres - 1]);
}

void SampleRows::pad() {
  dim += lane_count - dim % lane_count;
  float* next = scratch_of(2 * static_cast<std::int64_t>(2 * centres + negatives) * dim);
  for (const auto rows : {std::span(input.data(), centres), std::span(context.data(), centres),
                          std::span(negative.data(), negatives)}) {
    for (const float*& row : rows) {
      std::fill_n(next + dim - lane_count, lane_count, 0.0F);
      std::copy_n(row, true_dim_, next);
      row = next;
      next += dim;
    }
  }
  true_gradients_ = {input_gradients, context_gradients, negative_gradients};
  input_gradients = next;
  context_gradients = row_of(input_gradients, centres);
  negative_gradients = row_of(context_gradients, centres);
}

void SampleRows::finish() const {
  if (dim == true_dim_) return;
  const auto unpad = [&](float* padded, std::size_t rows, float* target) {
    for (std::size_t row = 0; row < rows; ++row) {
      target = std::copy_n(row_of(padded, row), true_dim_, target);
    }
  };
  unpad(input_gradients, centres, true_gradients_[0]);
  unpad(context_gradients, centres, true_gradients_[1]);
  unpad(negative_gradients, negatives, true_gradients_[2]);
}

}  // namespace weft::app::simd
