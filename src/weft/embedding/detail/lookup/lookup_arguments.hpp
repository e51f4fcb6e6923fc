#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "weft/core/detail/kernels/row_address.hpp"

// The arguments of the kernels that look rows up, and the arithmetic that their two forms share.
namespace weft::detail {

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

}  // namespace weft::detail
