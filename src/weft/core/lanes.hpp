#pragma once

#include <cmath>

#include "weft/core/portable.hpp"

namespace weft {

/// Float sums along a row have one fixed order, the *lane order*, so that every CPU, thread count
/// and GPU rounds alike. Lane l adds up columns l, l + 16, l + 32, ... with fused multiply-adds.
/// Then neighbouring lanes are added, and neighbouring sums, until one value is left.
inline constexpr int lane_count = 16;

/// Lane `lane`'s share of the dot product of two rows.
WEFT_HOST_DEVICE inline float lane_product(const float* left, const float* right, int dim,
                                           int lane) {
  float sum = 0;
  for (int column = lane; column < dim; column += lane_count) {
    sum = std::fma(left[column], right[column], sum);
  }
  return sum;
}

/// Adds up `lane_count` values in lane order.
WEFT_HOST_DEVICE inline float sum_lanes(const float* lanes) {
  const auto four = [lanes](int at) {
    return (lanes[at] + lanes[at + 1]) + (lanes[at + 2] + lanes[at + 3]);
  };
  return (four(0) + four(4)) + (four(8) + four(12));
}

}  // namespace weft
