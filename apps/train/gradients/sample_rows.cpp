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

void SampleRows::pad() {
  const std::int64_t true_dim = dim;
  dim = (dim + lane_count - 1) / lane_count * lane_count;
  const std::size_t copies = dim == true_dim ? 0 : 2 * centres + negatives;
  gradients = scratch_of(static_cast<std::int64_t>(lane_count + copies) * dim);
  float* next = gradients + lane_count * dim;
  for (const auto rows : {std::span(input.data(), centres), std::span(context.data(), centres),
                          std::span(negative.data(), negatives)}) {
    for (const float*& row : rows.first(copies == 0 ? 0 : rows.size())) {
      std::fill_n(next + dim - lane_count, lane_count, 0.0F);
      std::copy_n(row, true_dim, next);
      row = next;
      next += dim;
    }
  }
  for (std::size_t at = centres; at % centres_per_negative != 0; ++at)
    input[at] = input[centres - 1];
}

}  // namespace weft::app::simd
