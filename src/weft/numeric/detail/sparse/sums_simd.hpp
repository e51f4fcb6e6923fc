#pragma once

#include "weft/numeric/detail/sparse/row_sums.hpp"

// The host's forms of the kernels in sum_kernels.hpp, for the rows or runs in [begin, end). Each
// picks its instruction set when it runs.
namespace weft::detail::simd {

void row_magnitudes(const float* values, std::int64_t begin, std::int64_t end, int dim,
                    std::int32_t* target);
std::int32_t largest_magnitude(const float* values, std::int64_t count);
void sum_runs(const GradientRuns& sums, std::int64_t begin, std::int64_t end, void* target);
void sum_runs(const PartialSumRuns& sums, std::int64_t begin, std::int64_t end, void* target);
void update_rows(const RowUpdate& update, std::int64_t begin, std::int64_t end);

}  // namespace weft::detail::simd
