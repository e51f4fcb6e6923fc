#pragma once

#include <cstddef>

#include "weft/core/detail/memory/strides.hpp"
#include "weft/core/views.hpp"

namespace weft::detail {

// Both sides are memory of `Space`. Local, and ordered on `space`.
void pack_strided(const Space& space, const StridedBytes& from, std::byte* to);
void unpack_strided(const Space& space, const std::byte* from, const StridedBytes& to);

}  // namespace weft::detail
