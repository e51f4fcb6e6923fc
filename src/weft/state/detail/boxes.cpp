#include "weft/state/detail/boxes.hpp"

#include <fmt/core.h>

#include <bit>
#include <map>

#include "weft/core/detail/text/join.hpp"
#include "weft/core/random.hpp"

namespace weft::detail {
namespace {

// Leaves room to multiply by any element size.
constexpr std::int64_t max_elements = std::int64_t{1} << 56U;

constexpr std::uint64_t prime = (std::uint64_t{1} << 61U) - 1;

/// The sum, over a box's elements, of a product of one pseudo-random number for each coordinate.
/// Each axis's numbers are differences, so their sum needs only its two ends.
std::uint64_t fingerprint(const Region& box) {
  __extension__ using Wide = unsigned __int128;
  std::uint64_t product = 1;
  for (std::size_t axis = 0; axis < box.shape.size(); ++axis) {
    const auto mark = [&](std::int64_t at) {
      return Random(axis).bits(static_cast<std::uint64_t>(at)) % prime;
    };
    const Wide wide =
        Wide{product} *
        ((mark(box.offset[axis] + box.shape[axis]) + prime - mark(box.offset[axis])) % prime);
    product = (static_cast<std::uint64_t>(wide & prime) + static_cast<std::uint64_t>(wide >> 61U)) %
              prime;
  }
  return product;
}

Region without_rows(Region box) {
  box.offset[0] = box.shape[0] = 0;
  return box;
}

using CornerSums = std::map<Extents, std::int64_t>;

// Corners on the tensor's far faces are left out: they change the cover of no element.
void add_corners(CornerSums& sums, const Region& box, const Extents& global_shape, int sign) {
  if (volume(box.shape) == 0) return;
  std::vector<std::size_t> inner_ends;
  for (std::size_t axis = 0; axis < box.shape.size(); ++axis) {
    if (box.offset[axis] + box.shape[axis] < global_shape[axis]) inner_ends.push_back(axis);
  }
  for (unsigned chosen = 0; chosen < 1U << inner_ends.size(); ++chosen) {
    Extents corner = box.offset;
    for (std::size_t bit = 0; bit < inner_ends.size(); ++bit) {
      if ((chosen >> bit & 1U) != 0) corner[inner_ends[bit]] += box.shape[inner_ends[bit]];
    }
    sums[corner] += std::popcount(chosen) % 2 == 0 ? sign : -sign;
  }
}

}  // namespace

std::string to_string(Numbers shape) {
  return fmt::format("[{}]", join_text(shape, ", "));
}

std::optional<std::string> fault_in_shape(Numbers shape) {
  if (shape.size() > max_axes)
    return fmt::format("it has {} axes, and the limit is {}", shape.size(), max_axes);
  std::int64_t elements = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0 ||
        __builtin_mul_overflow(elements, std::max<std::int64_t>(extent, 1), &elements) ||
        elements > max_elements) {
      return fmt::format("the shape {} is negative, or over 2^56 elements", to_string(shape));
    }
  }
  return std::nullopt;
}

std::optional<std::string> fault_in_box(Numbers offset, Numbers shape, Numbers global_shape) {
  bool fits = offset.size() == global_shape.size() && shape.size() == global_shape.size();
  for (std::size_t axis = 0; fits && axis < global_shape.size(); ++axis) {
    fits =
        offset[axis] >= 0 && shape[axis] >= 0 && shape[axis] <= global_shape[axis] - offset[axis];
  }
  if (fits) return std::nullopt;
  return fmt::format("a piece of shape {} at {} does not lie within {}", to_string(shape),
                     to_string(offset), to_string(global_shape));
}

// The fingerprints of an exact cover add up to the tensor's, and those of any other do with a
// chance of 2^-58. To name an element, mark each box's corners with alternating signs. The number
// of boxes over an element is the sum of the marks at or before it on every axis, so the first mark
// that the whole tensor's do not cancel is a fault.
std::optional<std::string> fault_in_cover(std::span<const Region> boxes,
                                          const Extents& global_shape) {
  std::uint64_t total = 0;
  for (const Region& box : boxes) total = (total + fingerprint(box)) % prime;
  if (total == fingerprint(whole_of(global_shape))) return std::nullopt;

  CornerSums sums;
  add_corners(sums, whole_of(global_shape), global_shape, -1);
  for (const Region& box : boxes) add_corners(sums, box, global_shape, 1);
  for (const auto& [element, excess] : sums) {
    if (excess < 0) return fmt::format("no piece holds element {}", to_string(element));
    if (excess > 0) return fmt::format("{} pieces hold element {}", excess + 1, to_string(element));
  }
  return std::nullopt;
}

std::optional<Region> intersect(const Region& left, const Region& right) {
  Region common;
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

bool can_stack(const Region& upper, const Region& lower) {
  return upper.shape.size() > 0 && upper.offset[0] + upper.shape[0] == lower.offset[0] &&
         without_rows(upper) == without_rows(lower);
}

bool stacking_order(const Region& left, const Region& right) {
  const auto order = without_rows(left) <=> without_rows(right);
  return std::is_eq(order) ? left < right : std::is_lt(order);
}

std::int64_t position_in(const Region& box, const Extents& element) {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < element.size(); ++axis) {
    position = position * box.shape[axis] + element[axis] - box.offset[axis];
  }
  return position;
}

Extents element_at(const Region& box, std::int64_t position) {
  Extents element = box.offset;
  for (std::size_t axis = element.size(); axis-- > 0; position /= box.shape[axis]) {
    element[axis] += position % box.shape[axis];
  }
  return element;
}

std::int64_t count_before(const Region& part, const Region& whole, std::int64_t count) {
  std::int64_t inner = volume(part.shape);
  if (count >= volume(whole.shape)) return inner;
  const Extents next = element_at(whole, count);
  std::int64_t before = 0;
  for (std::size_t axis = 0; axis < next.size(); ++axis) {
    inner /= part.shape[axis];
    const std::int64_t index = next[axis] - part.offset[axis];
    before += std::clamp<std::int64_t>(index, 0, part.shape[axis]) * inner;
    if (index < 0 || index >= part.shape[axis]) break;
  }
  return before;
}

// Each box starts on the outermost axis whose rows are aligned with `begin`, and fit in what is
// left.
std::vector<Region> boxes_of_run(const Region& block, std::int64_t begin, std::int64_t end) {
  std::vector<Region> boxes;
  while (begin < end) {
    Region box{element_at(block, begin), block.shape};
    std::int64_t row = volume(block.shape);
    for (std::size_t axis = 0; axis < box.shape.size(); ++axis) {
      row /= block.shape[axis];
      box.shape[axis] = 1;
      if (begin % row != 0 || end - begin < row) continue;
      box.shape[axis] =
          std::min((end - begin) / row, block.offset[axis] + block.shape[axis] - box.offset[axis]);
      break;
    }
    begin += volume(box.shape);
    boxes.push_back(box);
  }
  return boxes;
}

}  // namespace weft::detail
