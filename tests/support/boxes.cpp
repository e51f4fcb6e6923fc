#include "support/boxes.hpp"

namespace weft::test {

Shape random_shape(Dice& dice) {
  Shape shape(dice.below(std::size_t{4}));
  for (std::int64_t& extent : shape) extent = dice.below(12);
  return shape;
}

std::vector<Box> random_cover(Dice& dice, const Shape& shape) {
  std::vector<Box> boxes{{Shape(shape.size()), shape}};
  for (int cuts = shape.empty() ? 0 : dice.below(8); cuts > 0; --cuts) {
    Box& front = boxes[dice.below(boxes.size())];
    const std::size_t axis = dice.below(shape.size());
    Box back = front;
    front.shape[axis] = dice.below(front.shape[axis] + 1);
    back.offset[axis] += front.shape[axis];
    back.shape[axis] -= front.shape[axis];
    boxes.push_back(back);
  }
  return boxes;
}

std::vector<std::int64_t> positions_of(const Box& box, const Shape& shape) {
  std::vector<std::int64_t> positions{0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<std::int64_t> finer;
    for (const std::int64_t outer : positions) {
      for (std::int64_t at = 0; at < box.shape[axis]; ++at) {
        finer.push_back(outer * shape[axis] + box.offset[axis] + at);
      }
    }
    positions = finer;
  }
  return positions;
}

detail::Region region_of(const Box& box) {
  return {detail::Extents(box.offset), detail::Extents(box.shape)};
}

std::vector<detail::Region> regions_of(const std::vector<Box>& boxes) {
  std::vector<detail::Region> regions;
  regions.reserve(boxes.size());
  for (const Box& box : boxes) regions.push_back(region_of(box));
  return regions;
}

}  // namespace weft::test
