#pragma once

#include "weft/embedding/detail/lookup/lookup_arguments.hpp"

// The host's forms of the kernels in gather.hpp and pooling.hpp, for the rows or bags in [begin,
// end). Each picks its instruction set when it runs.
namespace weft::detail::simd {

/// With `is_bulk`, it writes past the caches where the rows allow.
void gather_rows(const Gather& gather, std::int64_t begin, std::int64_t end, bool is_bulk);

/// From `float` if it `narrows`, and else to it. The other type is Float16 if `is_half`, or
/// BFloat16.
void convert_rows(const RowAddress* sources, std::int64_t begin, std::int64_t end, int dim,
                  bool is_half, bool narrows, void* target);

void pool_rows(const Pool& pool, std::int64_t begin, std::int64_t end);

}  // namespace weft::detail::simd
