#pragma once

#include "weft/embedding/detail/row_work.hpp"

// The host's forms of the kernels in row_kernels.hpp, for the rows or runs in [begin, end). Each
// picks AVX2 or AVX-512 when it runs; call them only when `host_simd()` is not off.
namespace weft::detail::simd {

void gather_rows(const Gather& gather, std::int64_t begin, std::int64_t end);
std::int32_t largest_magnitude(const float* values, std::int64_t count);
void sum_runs(const RequestSums& sums, std::int64_t begin, std::int64_t end, std::int32_t* target);
void sum_runs(const RowSums& sums, std::int64_t begin, std::int64_t end, std::int32_t* target);
void apply_adagrad(const AdagradStep& step, std::int64_t begin, std::int64_t end);

}  // namespace weft::detail::simd
