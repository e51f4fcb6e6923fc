#pragma once

#include <optional>
#include <span>
#include <string>

#include "weft/state/sharded_tensor.hpp"

namespace weft::detail {

inline constexpr std::size_t max_axes = 8;

/// The number of elements, for a shape that has passed `fault_in`.
std::int64_t volume(const Shape& shape);

/// Such as "[3, 4]".
std::string to_string(const Shape& shape);

/// Why `box` is not a part of a tensor of `global_shape`, if it is not.
std::optional<std::string> fault_in(const Box& box, const Shape& global_shape);

/// Why the boxes do not cover every element exactly once, if they do not.
std::optional<std::string> fault_in_cover(std::span<const Box> boxes, const Shape& global_shape);

/// Nothing if they share no element.
std::optional<Box> intersect(const Box& left, const Box& right);

}  // namespace weft::detail
