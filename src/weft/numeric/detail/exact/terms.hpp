#pragma once

#include <cstddef>

#include "weft/core/detail/memory/strides.hpp"
#include "weft/numeric/exact_sum.hpp"

namespace weft::detail {

struct TermArray {
  const std::byte* values = nullptr;
  Strides strides = {};

  template <class T>
  [[nodiscard]] WEFT_HOST_DEVICE T at(std::int64_t position) const {
    return *reinterpret_cast<const T*>(values + strides.offset_of(position));
  }
};

/// The elements of an array of floats or doubles, or their products with those of another.
struct Terms {
  bool are_doubles;
  std::int64_t count;
  TermArray left;
  TermArray right = {};

  [[nodiscard]] WEFT_HOST_DEVICE bool are_products() const { return right.values != nullptr; }
};

/// The rounding error of a product is itself a double if the product is at least 2^this.
inline constexpr int least_splittable_product = -968;

namespace simd {
/// The host's loop, for the terms in [begin, end). It picks its instruction set when it runs.
void add_terms(const Terms& terms, std::int64_t begin, std::int64_t end, ExactSum& sum);
}  // namespace simd

}  // namespace weft::detail
