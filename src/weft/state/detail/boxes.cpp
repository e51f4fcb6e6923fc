#include "weft/state/detail/boxes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

namespace weft::detail {
namespace {

// Leaves room to multiply by any element size.
constexpr std::int64_t max_elements = std::int64_t{1} << 56U;

using CornerSums = std::map<Shape, std::int64_t>;

// Corners on the tensor's far faces are left out: they change the cover of no element.
void add_corners(CornerSums& sums, const Box& box, const Shape& global_shape, int sign) {
  if (volume(box.shape) == 0) return;
  std::vector<std::size_t> inner_ends;
  for (std::size_t axis = 0; axis < box.shape.size(); ++axis) {
    if (box.offset[axis] + box.shape[axis] < global_shape[axis]) inner_ends.push_back(axis);
  }
  for (unsigned chosen = 0; chosen < 1U << inner_ends.size(); ++chosen) {
    Shape corner = box.offset;
    for (std::size_t bit = 0; bit < inner_ends.size(); ++bit) {
      if ((chosen >> bit & 1U) != 0) corner[inner_ends[bit]] += box.shape[inner_ends[bit]];
    }
    sums[corner] += std::popcount(chosen) % 2 == 0 ? sign : -sign;
  }
}

}  // namespace

std::int64_t volume(const Shape& shape) {
  std::int64_t elements = 1;
  for (const std::int64_t extent : shape) elements *= extent;
  return elements;
}

std::string to_string(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::optional<std::string> fault_in(const Box& box, const Shape& global_shape) {
  if (global_shape.size() > max_axes) {
    return fmt::format("it has {} axes, and the limit is {}", global_shape.size(), max_axes);
  }
  std::int64_t elements = 1;
  for (const std::int64_t extent : global_shape) {
    if (extent < 0 || extent > max_elements / elements) {
      return fmt::format("the shape {} is negative, or over 2^56 elements",
                         to_string(global_shape));
    }
    elements *= std::max<std::int64_t>(extent, 1);
  }
  bool fits = box.offset.size() == global_shape.size() && box.shape.size() == global_shape.size();
  for (std::size_t axis = 0; fits && axis < global_shape.size(); ++axis) {
    fits = box.offset[axis] >= 0 && box.shape[axis] >= 0 &&
           box.shape[axis] <= global_shape[axis] - box.offset[axis];
  }
  if (fits) return std::nullopt;
  return fmt::format("a piece of shape {} at {} does not lie within {}", to_string(box.shape),
                     to_string(box.offset), to_string(global_shape));
}

// Mark each box's corners with alternating signs. The number of boxes over an element is then the
// sum of the marks at or before it on every axis. So the cover is exact when the marks cancel
// those of the whole tensor, and the first mark that is left names an element where it is not.
std::optional<std::string> fault_in_cover(std::span<const Box> boxes, const Shape& global_shape) {
  CornerSums sums;
  add_corners(sums, {Shape(global_shape.size()), global_shape}, global_shape, -1);
  for (const Box& box : boxes) add_corners(sums, box, global_shape, 1);
  for (const auto& [element, excess] : sums) {
    if (excess < 0) return fmt::format("no piece holds element {}", to_string(element));
    if (excess > 0) return fmt::format("{} pieces hold element {}", excess + 1, to_string(element));
  }
  return std::nullopt;
}

std::optional<Box> intersect(const Box& left, const Box& right) {
  Box common;
  for (std::size_t axis = 0; axis < left.shape.size(); ++axis) {
    const std::int64_t begin = std::max(left.offset[axis], right.offset[axis]);
    const std::int64_t end =
        std::min(left.offset[axis] + left.shape[axis], right.offset[axis] + right.shape[axis]);
    if (end <= begin) return std::nullopt;
    common.offset.push_back(begin);
    common.shape.push_back(end - begin);
  }
  return common;
}

}  // namespace weft::detail
