#pragma once

#include "weft/embedding/bags.hpp"
#include "weft/embedding/detail/lookup/lookup_arguments.hpp"
#include "weft/numeric/detail/sparse/row_sums.hpp"

// What is particular to bags. All is ordered on `space`.
namespace weft::detail {

/// Throws unless the bags cut this many ids. Waits for `space`.
void check_bags(const Space& space, const Bags& bags, std::int64_t ids);

BagList list_of(const Bags& bags);

void pool_rows(const Space& space, const Pool& pool, std::int64_t bags);

/// For each id: its bag's gradient, and what to multiply that by. With `bag_magnitudes`, also the
/// `magnitude_bits` of the largest value of that product.
void spread_gradients(const Space& space, const Bags& bags, const Matrix<const float>& gradients,
                      const std::int32_t* bag_magnitudes, GradientSource* sources,
                      std::int32_t* magnitudes);

/// For each id, the dot product of its row and its bag's gradient, over the bag's size for a mean.
void write_weight_gradients(const Space& space, const Bags& bags, const RowAddress* rows,
                            const Matrix<const float>& gradients, float* target);

}  // namespace weft::detail
