#pragma once

#include "weft/embedding/detail/lookup/row_work.hpp"

// The host's forms of the kernels in row_kernels.hpp, for the rows or runs in [begin, end). Each
// picks AVX2 or AVX-512 when it runs; call them only when `host_simd()` is not off.
namespace weft::detail::simd {

/// With `is_bulk`, it writes past the caches where the rows allow.
void gather_rows(const Gather& gather, std::int64_t begin, std::int64_t end, bool is_bulk);

/// From `float` if it `narrows`, and else to it. The other type is Float16 if `is_half`, or
/// BFloat16.
void convert_rows(const RowAddress* sources, std::int64_t begin, std::int64_t end, int dim,
                  bool is_half, bool narrows, void* target);

void pool_rows(const Pool& pool, std::int64_t begin, std::int64_t end);
void row_magnitudes(const float* values, std::int64_t begin, std::int64_t end, int dim,
                    std::int32_t* target);
std::int32_t largest_magnitude(const float* values, std::int64_t count);
void sum_runs(const RequestSums& sums, std::int64_t begin, std::int64_t end, std::int32_t* target);
void sum_runs(const RowSums& sums, std::int64_t begin, std::int64_t end, std::int32_t* target);
void update_rows(const RowUpdate& update, std::int64_t begin, std::int64_t end);

}  // namespace weft::detail::simd
