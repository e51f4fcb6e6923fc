#pragma once

#include "weft/core/random.hpp"
#include "weft/core/views.hpp"

// A table's weights are a View that counts its copies, which shows whether a program holds one.
namespace weft::detail {

KOKKOS_INLINE_FUNCTION float first_weight(const Random& random, std::uint64_t position,
                                          float range) {
  return range == 0 ? 0 : (2 * random.uniform(position) - 1) * range;
}

/// As `allocate`, for a Matrix.
Matrix<float> allocate_weights(std::size_t rows, std::size_t dim);

/// For a table that ends. A program's copy may outlive Kokkos, and so must not be the last: weights
/// that are still held are kept, and freed by a later call.
void release_weights(const Matrix<float>& weights);

}  // namespace weft::detail
