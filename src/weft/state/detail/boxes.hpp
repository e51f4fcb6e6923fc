#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace weft::detail {

inline constexpr std::size_t max_axes = 8;

using Numbers = std::span<const std::int64_t>;

/// A Shape that allocates nothing, since a planner holds millions.
class Extents {
 public:
  Extents() = default;
  explicit Extents(std::size_t axes, std::int64_t value = 0) : size_(axes) {
    std::fill_n(values_.begin(), axes, value);
  }
  explicit Extents(Numbers numbers) {
    for (const std::int64_t number : numbers) push_back(number);
  }

  void push_back(std::int64_t value) { values_.at(size_++) = value; }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const std::int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return values_.data() + size_; }
  std::int64_t& operator[](std::size_t axis) { return values_[axis]; }
  std::int64_t operator[](std::size_t axis) const { return values_[axis]; }

  auto operator<=>(const Extents&) const = default;

 private:
  std::size_t size_ = 0;
  std::array<std::int64_t, max_axes> values_{};
};

/// A Box of Extents.
struct Region {
  Extents offset;
  Extents shape;

  auto operator<=>(const Region&) const = default;
};

inline Region whole_of(const Extents& shape) {
  return {Extents(shape.size()), shape};
}

/// The number of elements, for a shape that has passed `fault_in_shape`.
inline std::int64_t volume(Numbers shape) {
  std::int64_t elements = 1;
  for (const std::int64_t extent : shape) elements *= extent;
  return elements;
}

/// Such as "[3, 4]".
std::string to_string(Numbers shape);

/// Why no tensor can have this shape, if none can.
std::optional<std::string> fault_in_shape(Numbers shape);

/// Why the box is not a part of a tensor of the sound `global_shape`, if it is not.
std::optional<std::string> fault_in_box(Numbers offset, Numbers shape, Numbers global_shape);

/// Why the boxes do not cover every element exactly once, if they do not. Linear in their number.
std::optional<std::string> fault_in_cover(std::span<const Region> boxes,
                                          const Extents& global_shape);

/// Nothing if they share no element.
std::optional<Region> intersect(const Region& left, const Region& right);

/// Whether `lower` goes on where `upper` ends on the first axis, and is the same on the others.
bool can_stack(const Region& upper, const Region& lower);

/// An order in which boxes that can be stacked follow one another.
bool stacking_order(const Region& left, const Region& right);

/// The place of an element in the row-major order of `box`.
std::int64_t position_in(const Region& box, const Extents& element);

/// The inverse.
Extents element_at(const Region& box, std::int64_t position);

/// How many elements of `part` are among the first `count` of `whole`, which contains it. So a run
/// of `whole` meets `part` in a run of `part`.
std::int64_t count_before(const Region& part, const Region& whole, std::int64_t count);

/// The elements of `block` from `begin` up to `end`, as at most 2N - 1 boxes, in order.
std::vector<Region> boxes_of_run(const Region& block, std::int64_t begin, std::int64_t end);

}  // namespace weft::detail
