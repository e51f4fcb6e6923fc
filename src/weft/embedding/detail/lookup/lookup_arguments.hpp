#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "weft/core/columns.hpp"
#include "weft/core/detail/kernels/row_address.hpp"

// The arguments of the kernels that look rows up, and the arithmetic that their two forms share.
namespace weft::detail {

struct Gather {
  std::int64_t row_bytes;
  const RowAddress* sources;
  std::byte* target;
  int alignment;  ///< Of all rows, as `alignment_of_rows` gives it.

  /// Null, or all rows in the order of their sources' addresses, in which a host reads them faster.
  const std::int32_t* order = nullptr;
};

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

  template <int Width>
  WEFT_HOST_DEVICE void write_columns(std::int64_t bag, std::int64_t column) const {
    Columns<float, Width> sum{};
    for (std::int64_t at = bags.offsets[bag]; at < bags.offsets[bag + 1]; ++at) {
      const auto row = Columns<float, Width>::load(rows[at].floats() + column);
      for (int x = 0; x < Width; ++x) sum[x] = std::fma(bags.weight(at), row[x], sum[x]);
    }
    for (float& value : sum.values) value /= bags.divisor(bag);
    sum.store(target + bag * dim + column);
  }
};

}  // namespace weft::detail
