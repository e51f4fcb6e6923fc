#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "weft/embedding/detail/rule.hpp"
#include "weft/embedding/pulled_rows.hpp"

// The arguments of the row kernels, and the arithmetic that their two forms share.
//
// Gradients are summed as 32-bit integers, so the grouping of the sum cannot matter. If a row has
// at most 2^h gradients over all ranks, and no value in them reaches 2^e, its unit is 2^(e + h -
// 30). The sum cannot overflow, and both numbers are the same however the ids are spread over
// ranks. They are kept as an exponent for the whole step, and a *shift* for each row.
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
  const std::uint8_t* shifts;  ///< For each run.

  [[nodiscard]] WEFT_HOST_DEVICE float units_per_one(std::int64_t run) const {
    return power_of_two(30 - exponent - shifts[run]);
  }
  [[nodiscard]] WEFT_HOST_DEVICE float unit(std::int64_t run) const {
    return power_of_two(exponent + shifts[run] - 30);
  }
};

/// As a Grouping gives them.
struct Runs {
  const std::int32_t* starts;
  const std::int32_t* order;
  std::int64_t positions;
};

struct Gather {
  std::int64_t row_bytes;
  const RowAddress* sources;
  std::byte* target;
  bool is_on_words = true;  ///< Whether all rows start and end on multiples of 4 bytes.
};

inline bool are_on_words(std::int64_t row_bytes, const void* one, const void* other) {
  return row_bytes % 4 == 0 &&
         (reinterpret_cast<std::uintptr_t>(one) | reinterpret_cast<std::uintptr_t>(other)) % 4 == 0;
}

struct BagList {
  const std::int64_t* offsets;
  const float* weights;  ///< Null for ones.
  bool is_mean;

  [[nodiscard]] WEFT_HOST_DEVICE float weight(std::int64_t position) const {
    return weights != nullptr ? weights[position] : 1;
  }
  [[nodiscard]] WEFT_HOST_DEVICE float divisor(std::int64_t bag) const {
    const std::int64_t ids = offsets[bag + 1] - offsets[bag];
    return is_mean && ids > 0 ? static_cast<float>(ids) : 1;
  }
};

struct Pool {
  int dim;
  BagList bags;
  const RowAddress* rows;
  std::int64_t ids;
  float* target;

  [[nodiscard]] WEFT_HOST_DEVICE float column_of(std::int64_t bag, int column) const {
    float sum = 0;
    for (std::int64_t at = bags.offsets[bag]; at < bags.offsets[bag + 1]; ++at)
      sum = std::fma(bags.weight(at), rows[at].floats()[column], sum);
    return sum / bags.divisor(bag);
  }
};

/// An id's gradient is these values times the factor.
struct GradientSource {
  const float* values;
  float factor;
};

/// This rank's gradients, in a run for each request.
struct RequestSums {
  int dim;
  const float* gradients;  ///< A row for each id, if there are no `sources`.
  const GradientSource* sources;
  Runs runs;
  FixedPoint fixed_point;

  [[nodiscard]] WEFT_HOST_DEVICE GradientSource source_of(std::int64_t position) const {
    return sources != nullptr ? sources[position] : GradientSource{gradients + position * dim, 1};
  }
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
  const RowAddress* addresses = nullptr;  ///< Of each arrival, in place of `arrived`.

  [[nodiscard]] WEFT_HOST_DEVICE const std::int32_t* sums_of(std::int64_t arrival) const {
    return addresses != nullptr ? static_cast<const std::int32_t*>(addresses[arrival].values)
                                : arrived + arrival * dim;
  }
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
    const GradientSource source = sums.source_of(sums.runs.order[at]);
    sum += to_units(source.values[column] * source.factor, units_per_one);
  }
  return sum;
}

WEFT_HOST_DEVICE inline std::int32_t column_sum(const RowSums& sums, std::int64_t run, int column) {
  std::int32_t sum = 0;
  for (std::int32_t at = sums.runs.starts[run]; at < sums.runs.starts[run + 1]; ++at) {
    const std::int64_t arrival = sums.runs.order[at];
    sum += sums.is_own(arrival) ? column_sum(sums.own, sums.request_of(arrival), column)
                                : sums.sums_of(arrival)[column];
  }
  return sum;
}

struct RowUpdate {
  RowSums sums;
  FixedPoint fixed_point;
  const std::int64_t* totals;  ///< For each run: its row, and its number of gradients.
  Rule rule;

  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t row_of(std::int64_t run) const {
    return totals[2 * run];
  }

  /// What to multiply a run's sums by, to get its gradient.
  [[nodiscard]] WEFT_HOST_DEVICE float scale_of(std::int64_t run) const {
    return rule.average ? fixed_point.unit(run) / static_cast<float>(totals[2 * run + 1])
                        : fixed_point.unit(run);
  }
};

}  // namespace weft::detail
