#pragma once

#include <vector>

#include "support/checks.hpp"
#include "weft/state/detail/boxes.hpp"
#include "weft/state/sharded_tensor.hpp"

namespace weft::test {

/// Of up to three axes, now and then with no elements.
Shape random_shape(Dice& dice);

/// Uneven boxes, some empty, that cover a tensor exactly once.
std::vector<Box> random_cover(Dice& dice, const Shape& shape);

/// The row-major positions of a box's elements in the whole tensor.
std::vector<std::int64_t> positions_of(const Box& box, const Shape& shape);

detail::Region region_of(const Box& box);
std::vector<detail::Region> regions_of(const std::vector<Box>& boxes);

}  // namespace weft::test
