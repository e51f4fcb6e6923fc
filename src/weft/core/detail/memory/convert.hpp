#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/core/element_type.hpp"

namespace weft::detail {

/// Whether both are floats, both integers or both complex.
bool can_convert(ElementType from, ElementType to);

/// The floats that a conversion did more to than round.
struct CastLosses {
  std::int64_t too_large = 0;
  std::int64_t zeroed = 0;
};

/// Converts elements on the host; neither array need be aligned. Floats round to nearest, ties to
/// even, and through `float` as PyTorch's do. Returns false if an integer does not fit.
bool convert(ElementType from, const std::byte* source, ElementType to, std::byte* target,
             std::int64_t count, CastLosses* losses = nullptr);

}  // namespace weft::detail
