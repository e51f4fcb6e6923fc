#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "weft/core/portable.hpp"

namespace weft {

/// Float sums along a row have one fixed order, the *lane order*, so that every CPU, thread count
/// and GPU rounds alike. Lane l adds up columns l, l + 16, l + 32, ... with fused multiply-adds.
/// Then neighbouring lanes are added, and neighbouring sums, until one value is left.
inline constexpr int lane_count = 16;

/// `left * right + addend`, rounded once. Without `HasFma` the same bits come from plain
/// arithmetic, which vectorises where a processor lacks the instruction.
template <bool HasFma = true>
WEFT_HOST_DEVICE inline float multiply_add(float left, float right, float addend) {
  if constexpr (HasFma) {
    return std::fma(left, right, addend);
  } else {
    // The product is exact as a double. A sum that is not gets an odd last bit, so that it cannot
    // be taken for a tie when it is rounded again.
    const double product = static_cast<double>(left) * right;
    double sum = product + addend;
    const double part = sum - product;
    const double error = (product - (sum - part)) + (addend - part);
    std::uint64_t bits = 0;
    std::uint64_t error_bits = 0;
    std::memcpy(&bits, &sum, sizeof bits);
    std::memcpy(&error_bits, &error, sizeof bits);
    bits = (bits - ((bits ^ error_bits) >> 63U)) | 1U;
    double odd = 0;
    std::memcpy(&odd, &bits, sizeof bits);
    sum = std::fabs(error) > 0 ? odd : sum;
    return static_cast<float>(sum);
  }
}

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
