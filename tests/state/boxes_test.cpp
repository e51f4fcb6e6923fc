#include "weft/state/detail/boxes.hpp"

#include <algorithm>

#include "support/boxes.hpp"

namespace weft::test {
namespace {

TEST(Boxes, TheCoverCheckAgreesWithCounting) {
  int exact = 0;
  constexpr int cases = 2000;
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    Dice dice(seed);
    const Shape shape = random_shape(dice);
    std::vector<Box> boxes = random_cover(dice, shape);
    if (dice.below(2) == 0) boxes.push_back(random_cover(dice, shape).back());
    if (dice.below(2) == 0) boxes.erase(boxes.begin() + dice.below(std::ssize(boxes)));

    std::vector<int> layers(static_cast<std::size_t>(detail::volume(shape)));
    for (const Box& box : boxes) {
      for (const std::int64_t at : positions_of(box, shape)) ++layers[static_cast<std::size_t>(at)];
    }
    const bool is_exact = std::ranges::all_of(layers, [](int count) { return count == 1; });
    EXPECT_EQ(!detail::fault_in_cover(boxes, shape), is_exact) << "seed " << seed;
    exact += is_exact ? 1 : 0;
  }
  EXPECT_GT(exact, cases / 5);
  EXPECT_LT(exact, cases * 4 / 5);
}

TEST(Boxes, AFaultNamesAnElement) {
  const std::vector<Box> hole{{{0, 0}, {2, 4}}, {{2, 0}, {2, 3}}};
  EXPECT_EQ(detail::fault_in_cover(hole, {4, 4}), "no piece holds element [2, 3]");
  const std::vector<Box> overlap{{{0}, {3}}, {{2}, {2}}};
  EXPECT_EQ(detail::fault_in_cover(overlap, {4}), "2 pieces hold element [2]");
}

TEST(Boxes, MustLieWithinATensorOfBoundedSize) {
  EXPECT_FALSE(detail::fault_in({{4}, {0}}, {4}));
  EXPECT_TRUE(detail::fault_in({{3}, {2}}, {4}));
  EXPECT_TRUE(detail::fault_in({{-1}, {2}}, {4}));
  EXPECT_TRUE(detail::fault_in({{0}, {2}}, {4, 4}));
  EXPECT_TRUE(detail::fault_in({{0, 0}, {0, 0}}, {std::int64_t{1} << 40, std::int64_t{1} << 40}));
  EXPECT_TRUE(detail::fault_in({Shape(9), Shape(9, 1)}, Shape(9, 1)));
}

}  // namespace
}  // namespace weft::test
