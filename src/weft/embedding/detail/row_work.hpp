#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "weft/embedding/pulled_rows.hpp"

// The arguments of the row kernels, and the arithmetic that their two forms share.
//
// Gradients are summed as 32-bit integers, so the grouping of the sum cannot matter. If no gradient
// of the step reaches 2^exponent, and a row has at most 2^headroom of them over all ranks, its unit
// is 2^(exponent + headroom - 30). The sum cannot overflow, and both numbers are the same however
// the ids are spread over ranks.
namespace weft::detail {

inline constexpr int max_dim = 4096;

/// The bits of |value|. They order as the magnitudes do, with NaN above infinity.
WEFT_HOST_DEVICE inline std::int32_t magnitude_bits(float value) {
  std::int32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits & 0x7fffffff;
}

WEFT_HOST_DEVICE inline float from_bits(std::int32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

/// For a power from -126 to 127.
WEFT_HOST_DEVICE inline float power_of_two(int power) {
  return from_bits((power + 127) << 23);
}

WEFT_HOST_DEVICE inline std::int32_t to_units(float gradient, float units_per_one) {
  return static_cast<std::int32_t>(std::rint(gradient * units_per_one));
}

struct FixedPoint {
  int exponent;
  const std::uint8_t* headroom;  ///< For each run.

  [[nodiscard]] WEFT_HOST_DEVICE float units_per_one(std::int64_t run) const {
    return power_of_two(30 - exponent - headroom[run]);
  }
  [[nodiscard]] WEFT_HOST_DEVICE float unit(std::int64_t run) const {
    return power_of_two(exponent + headroom[run] - 30);
  }
};

/// As a Grouping gives them.
struct Runs {
  const std::int32_t* starts;
  const std::int32_t* order;
  std::int64_t positions;
};

struct Gather {
  int dim;
  const RowAddress* sources;
  float* target;
};

/// This rank's gradients, in a run for each request.
struct RequestSums {
  int dim;
  const float* gradients;
  Runs runs;
  FixedPoint fixed_point;
};

/// The sums that arrived at an owner, in a run for each row. Arrivals in [own_begin, own_end) were
/// never sent: arrival `own_begin + k` is the run `own_first_request + k` of `own`.
struct RowSums {
  int dim;
  const std::int32_t* arrived;
  Runs runs;
  std::int64_t own_begin = 0;
  std::int64_t own_end = 0;
  std::int64_t own_first_request = 0;
  RequestSums own = {};

  [[nodiscard]] WEFT_HOST_DEVICE bool is_own(std::int64_t arrival) const {
    return arrival >= own_begin && arrival < own_end;
  }
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t request_of(std::int64_t arrival) const {
    return arrival - own_begin + own_first_request;
  }
};

WEFT_HOST_DEVICE inline std::int32_t column_sum(const RequestSums& sums, std::int64_t run,
                                                int column) {
  const float units_per_one = sums.fixed_point.units_per_one(run);
  std::int32_t sum = 0;
  for (std::int32_t at = sums.runs.starts[run]; at < sums.runs.starts[run + 1]; ++at) {
    const std::int64_t position = sums.runs.order[at];
    sum += to_units(sums.gradients[position * sums.dim + column], units_per_one);
  }
  return sum;
}

WEFT_HOST_DEVICE inline std::int32_t column_sum(const RowSums& sums, std::int64_t run, int column) {
  std::int32_t sum = 0;
  for (std::int32_t at = sums.runs.starts[run]; at < sums.runs.starts[run + 1]; ++at) {
    const std::int64_t arrival = sums.runs.order[at];
    sum += sums.is_own(arrival) ? column_sum(sums.own, sums.request_of(arrival), column)
                                : sums.arrived[arrival * sums.dim + column];
  }
  return sum;
}

struct AdagradStep {
  RowSums sums;
  FixedPoint fixed_point;
  const std::int64_t* rows;  ///< Of each run.
  float* weights;
  float* squares;
  float rate;
  float epsilon;

  /// Advances a row's state, and returns what to multiply its gradient by.
  [[nodiscard]] WEFT_HOST_DEVICE float advance(std::int64_t row, float sum_of_squares) const {
    squares[row] += sum_of_squares / static_cast<float>(sums.dim);
    return -rate / (std::sqrt(squares[row]) + epsilon);
  }
};

}  // namespace weft::detail
