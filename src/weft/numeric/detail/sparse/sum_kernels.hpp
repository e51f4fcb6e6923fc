#pragma once

#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/numeric/detail/sparse/row_sums.hpp"

// Each runs as a GPU-shaped Kokkos kernel, or on a host with SIMD as the loop in sums_simd.hpp,
// with the same result bit for bit. All are local, and ordered on `space`.
namespace weft::detail {

/// The largest `magnitude_bits` in each row.
void row_magnitudes(const Space& space, const float* values, std::int64_t rows, int dim,
                    std::int32_t* target);

/// Or 0 if there are no values. Waits for `space`.
std::int32_t largest_of(const Space& space, const std::int32_t* values, std::int64_t count);

/// The largest `magnitude_bits`, or 0 if there are no values. Waits for `space`.
std::int32_t largest_magnitude(const Space& space, const float* values, std::int64_t count);

/// What `sum_long_runs` needs.
std::int64_t bytes_for_long_runs(std::int64_t positions, std::int64_t row_bytes);

/// Lets many threads share the runs of frequent rows, which integer sums allow, and sets
/// `sums.long_sums`. The host's loops have no need of it, and then it does nothing.
void sum_long_runs(const Space& space, GradientRuns& sums, const std::int32_t* run_of,
                   const Vector<std::byte>& room);

/// Writes the sum of each run in [begin, end) to the same row of `target`.
void sum_runs(const Space& space, const GradientRuns& sums, std::int64_t begin, std::int64_t end,
              void* target);
void sum_runs(const Space& space, const PartialSumRuns& sums, std::int64_t begin, std::int64_t end,
              void* target);

/// Sums each of the first `runs` runs and updates its row, with no gradient table in between.
void update_rows(const Space& space, const RowUpdate& update, std::int64_t runs);

}  // namespace weft::detail
