#pragma once

#include "weft/comm/communicator.hpp"
#include "weft/core/views.hpp"
#include "weft/embedding/detail/lookup/lookup_arguments.hpp"

// Copies of whole rows. Each runs as a GPU-shaped Kokkos kernel, or on a host with SIMD as
// the loop in lookups_simd.hpp, with the same result bit for bit. All are ordered on `space`.
namespace weft::detail {

/// Copies the sources in `rows` to the same rows of the target.
void gather_rows(const Space& space, const Gather& gather, Segment rows);

// The same for `count` rows of floats to a 16-bit type, and back.
void narrow_rows(const Space& space, const RowAddress* sources, std::int64_t count, int dim,
                 ElementType type, std::byte* target);
void widen_rows(const Space& space, const RowAddress* sources, std::int64_t count, int dim,
                ElementType type, float* target);

}  // namespace weft::detail
