#include "weft/state/detail/boxes.hpp"

#include <algorithm>

#include "support/boxes.hpp"

namespace weft::test {
namespace {

using detail::Extents;
using detail::Region;

Box box_of(const Region& region) {
  return {{region.offset.begin(), region.offset.end()}, {region.shape.begin(), region.shape.end()}};
}

std::optional<std::string> fault_in_cover(const std::vector<Box>& boxes, const Shape& shape) {
  return detail::fault_in_cover(regions_of(boxes), Extents(shape));
}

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
    EXPECT_EQ(!fault_in_cover(boxes, shape), is_exact) << "seed " << seed;
    exact += is_exact ? 1 : 0;
  }
  EXPECT_GT(exact, cases / 5);
  EXPECT_LT(exact, cases * 4 / 5);
}

TEST(Boxes, AFaultNamesAnElement) {
  EXPECT_EQ(fault_in_cover({{{0, 0}, {2, 4}}, {{2, 0}, {2, 3}}}, {4, 4}),
            "no piece holds element [2, 3]");
  EXPECT_EQ(fault_in_cover({{{0}, {3}}, {{2}, {2}}}, {4}), "2 pieces hold element [2]");
  EXPECT_TRUE(fault_in_cover(
      {{{0, 0}, {1, 1}}, {{0, 1}, {1, 1}}, {{0, 1}, {1, 1}}, {{1, 1}, {1, 1}}}, {2, 2}));
}

TEST(Boxes, RunsAreCutIntoFewBoxesAndMeetABoxInARun) {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    Dice dice(seed);
    const Shape shape = random_shape(dice);
    const Region whole = detail::whole_of(Extents(shape));
    const std::int64_t end = dice.below(detail::volume(shape) + 1);
    std::int64_t next = dice.below(end + 1);
    const std::vector<Region> boxes = detail::boxes_of_run(whole, next, end);
    EXPECT_LE(boxes.size(), std::max<std::size_t>(2 * shape.size(), 2) - 1);
    for (const Region& box : boxes) {
      for (const std::int64_t position : positions_of(box_of(box), shape))
        ASSERT_EQ(position, next++) << seed;
    }
    EXPECT_EQ(next, end);

    const Box part = random_cover(dice, shape).back();
    const std::vector<std::int64_t> positions = positions_of(part, shape);
    if (positions.empty()) continue;
    EXPECT_EQ(detail::count_before(region_of(part), whole, end),
              std::ranges::lower_bound(positions, end) - positions.begin());
  }
}

}  // namespace
}  // namespace weft::test
