#pragma once

#include "weft/comm/communicator.hpp"
#include "weft/core/views.hpp"
#include "weft/embedding/detail/lookup/row_work.hpp"

// All that touches whole rows. Each runs as a GPU-shaped Kokkos kernel, or on a host with SIMD as
// the loop in row_simd.hpp, with the same result bit for bit. All are ordered on `space`.
namespace weft::detail {

/// Copies the sources in `rows` to the same rows of the target.
void gather_rows(const Space& space, const Gather& gather, Segment rows);

// The same for `count` rows of floats to a 16-bit type, and back.
void narrow_rows(const Space& space, const RowAddress* sources, std::int64_t count, int dim,
                 ElementType type, std::byte* target);
void widen_rows(const Space& space, const RowAddress* sources, std::int64_t count, int dim,
                ElementType type, float* target);

/// The largest `magnitude_bits` in each row.
void row_magnitudes(const Space& space, const float* values, std::int64_t rows, int dim,
                    std::int32_t* target);

/// Or 0 if there are no values. Waits for `space`.
std::int32_t largest_of(const Space& space, const std::int32_t* values, std::int64_t count);

/// The largest `magnitude_bits`, or 0 if there are no values. Waits for `space`.
std::int32_t largest_magnitude(const Space& space, const float* values, std::int64_t count);

/// Writes the sum of each run in `runs` to the same row of `target`.
void sum_runs(const Space& space, const RequestSums& sums, Segment runs, std::int32_t* target);
void sum_runs(const Space& space, const RowSums& sums, Segment runs, std::int32_t* target);

/// Sums each of the first `runs` runs and updates its row, with no gradient table in between.
void update_rows(const Space& space, const RowUpdate& update, std::int64_t runs);

}  // namespace weft::detail
