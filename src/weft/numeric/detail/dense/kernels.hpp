#pragma once

#include "weft/core/element_type.hpp"
#include "weft/core/views.hpp"
#include "weft/numeric/detail/dense/operations.hpp"

// Each runs as a Kokkos kernel, or on a host as a loop in operations_simd.cpp, with the same result
// bit for bit. All are local, and ordered on `space`.
namespace weft::detail {

void apply_each(const Space& space, const char* label, const Elementwise& operation,
                std::int64_t count);

void finish_tree(const Space& space, const TreeTop& top);

/// Between arrays of f32, bf16 or f16, of which one is f32 unless both are the same. With `is_bulk`
/// a host may write past its caches.
void copy_floats(const Space& space, ElementType from, const void* source, ElementType to,
                 void* target, std::int64_t count, bool is_bulk = false);

/// Of the bits of 16-bit or 32-bit values, and their order. Waits for `space`.
std::uint64_t hash_of_values(const Space& space, const void* values, std::int64_t bytes);

}  // namespace weft::detail
