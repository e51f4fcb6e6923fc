#include "weft/mesh/layout.hpp"

#include <algorithm>
#include <numeric>

#include "support/checks.hpp"
#include "weft/mesh/cost.hpp"

namespace weft::test {
namespace {

using Ranks = std::vector<int>;

Ranks shuffled(int count, Dice& dice) {
  Ranks ranks(static_cast<std::size_t>(count));
  std::iota(ranks.begin(), ranks.end(), 0);
  for (std::size_t left = ranks.size(); left > 1; --left)
    std::swap(ranks[left - 1], ranks[dice.below(left)]);
  return ranks;
}

void expect_refusal(Phrases phrases, const std::function<void()>& work) {
  EXPECT_TRUE(fails_with(Kind::input, phrases, work));
}

TEST(Layout, FillsAxesInRowMajorOrder) {
  const Layout square({{"row", 4}, {"column", rest}}, 16);
  EXPECT_EQ(square.to_string(), "row=4,column=4");
  EXPECT_EQ(square.coordinates(5), (Ranks{1, 1}));
  EXPECT_EQ(square.coordinates(11), (Ranks{2, 3}));
  EXPECT_EQ(square.coordinate(11, "row"), 2);
  EXPECT_EQ(square.rank_at({2, 3}), 11);
  EXPECT_EQ(square.group(2, "column"), (Ranks{0, 1, 2, 3}));
  EXPECT_EQ(square.group(6, "row"), (Ranks{2, 6, 10, 14}));
  EXPECT_EQ(Layout(parse_axes("a=2, b , c = 2"), 12).group(7, "b"), (Ranks{7, 9, 11}));
}

TEST(Layout, TakesALogicalArray) {
  const Layout layout = Layout::of_array({"x", "y"}, {{7, 2, 5}, {0, 9, 4}}, {0, 2, 4, 5, 7, 9});
  EXPECT_EQ(layout, Layout::of_ranks({{"x", rest}, {"y", 3}}, {7, 2, 5, 0, 9, 4}));
  EXPECT_EQ(layout.coordinates(9), (Ranks{1, 1}));
  EXPECT_EQ(layout.groups("x"), (std::vector<Ranks>{{7, 0}, {2, 9}, {5, 4}}));
  EXPECT_FALSE(layout.contains(1));
  EXPECT_EQ(layout.in_physical_order("all").ranks(), (Ranks{0, 2, 4, 5, 7, 9}));
  EXPECT_EQ(layout.flatten({"x", "y"}).ranks(), layout.ranks());
  EXPECT_EQ(Layout::of_array({"x", "y"}, {{3}, {1}}).to_string(), "x=2,y=1");

  expect_refusal({"rank 1 is given twice"}, [] { Layout::of_array({"x", "y"}, {{0, 1}, {1, 2}}); });
  expect_refusal({"rank 1 is in only one"}, [] { Layout::of_array({"x"}, {0, 1}, {0, 2}); });
  expect_refusal({"shapes (2) and (1)"}, [] { Layout::of_array({"x", "y"}, {{0, 1}, {2}}); });
  expect_refusal({"2 axes", "1 names"}, [] { Layout::of_array({"x"}, {{0, 1}, {2, 3}}); });
  expect_refusal({"rank -3 is negative"}, [] { Layout::of_ranks({{"x", 2}}, {0, -3}); });
  expect_refusal({"(2,0) is not a place"}, [&] { (void)layout.rank_at({2, 0}); });
}

TEST(Layout, NamesWhatDoesNotFit) {
  const auto refuses = [](const char* shape, Phrases phrases) {
    expect_refusal(phrases, [&] { Layout(parse_axes(shape), 4); });
  };
  refuses("dp=2,ep=3", {"dp=2,ep=3 needs 6 ranks, but the job has 4"});
  refuses("dp=3,ep=rest", {"a multiple of 3"});
  refuses("dp,ep", {"more than one size open"});
  refuses("dp=2,dp=2", {"'dp' is given twice"});
  refuses("dp=0", {"size 0"});
  refuses("dp=two", {"'two'"});
  refuses("2x2", {"'2x2' is not an axis name"});
  refuses("dp=4,", {"'' is not an axis name"});
  refuses("a=2000000000,b=2000000000,c=2000000000", {"larger than any job"});
  const Layout line({{"dp", 4}}, 4);
  expect_refusal({"no axis 'tp' in dp=4"}, [&] { (void)line.index_of("tp"); });
  expect_refusal({"rank 4"}, [&] { (void)line.coordinate(4, "dp"); });
}

TEST(Layout, SlicesFlattensAndUnflattens) {
  const Layout cube({{"dp", 2}, {"cp", 3}, {"tp", 2}}, 12);
  EXPECT_EQ(cube.slice(9, {"dp", "tp"}), Layout::of_ranks({{"dp", 2}, {"tp", 2}}, {2, 3, 8, 9}));
  EXPECT_EQ(cube.flatten({"dp", "cp"}).to_string(), "dp_cp=6,tp=2");
  EXPECT_EQ(cube.flatten({"dp", "tp"}, "outer").group(2, "outer"), (Ranks{2, 3, 8, 9}));
  EXPECT_EQ(cube.flatten({"dp", "cp"}).unflatten("dp_cp", {{"dp", rest}, {"cp", 3}}), cube);
  expect_refusal({"(tp,dp)", "in that order"}, [&] { (void)cube.slice(0, {"tp", "dp"}); });
  expect_refusal({"each once"}, [&] { (void)cube.flatten({"dp", "dp"}); });
  expect_refusal({"axis 'cp' has 3"}, [&] { (void)cube.unflatten("cp", {{"a", 2}, {"b", 2}}); });
  expect_refusal({"'tp' is given twice"}, [&] { (void)cube.unflatten("cp", {{"tp", 3}}); });
}

TEST(Layout, ByNodeKeepsTheLastAxisWithinANode) {
  const Ranks round_robin{5, 8, 5, 8, 5, 8, 5, 8};
  EXPECT_EQ(Layout::by_node({{"dp", rest}, {"tp", 2}}, round_robin).groups("tp"),
            (std::vector<Ranks>{{0, 2}, {4, 6}, {1, 3}, {5, 7}}));
  expect_refusal({"cannot stay within nodes", "rank 0 has 3 ranks", "multiple of 2"}, [] {
    Layout::by_node({{"dp", 2}, {"tp", 2}}, Ranks{0, 0, 0, 1});
  });
}

TEST(Layout, GroupsAreTheLinesOfRandomPermutedGrids) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    Dice dice(seed);
    std::vector<Axis> axes;
    int size = 1;
    for (int count = 1 + dice.below(4); count > 0; --count) {
      axes.push_back({"axis" + std::to_string(count), 1 + dice.below(4)});
      size *= axes.back().size;
    }
    const Layout layout = Layout::of_ranks(axes, shuffled(size, dice));
    const int rank = dice.below(size);
    const std::size_t axis = dice.below(axes.size());
    Ranks line;
    for (const int other : layout.ranks()) {
      Ranks place = layout.coordinates(other);
      EXPECT_EQ(layout.rank_at(place), other);
      place[axis] = layout.coordinate(rank, axes[axis].name);
      if (place == layout.coordinates(rank)) line.push_back(other);
    }
    EXPECT_EQ(layout.group(rank, axes[axis].name), line) << seed;
    EXPECT_EQ(layout.slice(rank, {axes[axis].name}).ranks(), line);
    EXPECT_EQ(std::ranges::count(layout.groups(axes[axis].name), line), 1);
  }
}

TEST(Layout, AnswersForEachOf100000Ranks) {
  Dice dice(1);
  const Ranks ranks = shuffled(100'000, dice);
  const Layout layout = Layout::of_ranks({{"dp", rest}, {"pp", 25}, {"tp", 8}}, ranks);
  for (int at = 0; at < layout.size(); ++at) {
    const int rank = ranks[static_cast<std::size_t>(at)];
    ASSERT_EQ(layout.coordinates(rank), (Ranks{at / 200, at / 8 % 25, at % 8}));
    ASSERT_EQ(layout.rank_at(layout.coordinates(rank)), rank);
    const auto first = ranks.begin() + at - at % 8;
    ASSERT_EQ(layout.group(rank, "tp"), Ranks(first, first + 8));
  }
  EXPECT_EQ(layout.groups("dp").size(), 200);
  EXPECT_EQ(layout.flatten({"dp", "tp"}).group(ranks[8], "dp_tp").at(8), ranks[208]);
}

TEST(CostModel, GivesColossalAIsFigures) {
  const CostModel ones(Layout({{"row", 4}, {"column", 4}}, 16));
  EXPECT_DOUBLE_EQ(ones.all_gather("row", 1024), 769.1);
  EXPECT_DOUBLE_EQ(ones.all_reduce("row", 1024), 1537.01);
  EXPECT_DOUBLE_EQ(ones.reduce_scatter("row", 1024), 769.001);
  EXPECT_DOUBLE_EQ(ones.all_to_all("row", 1024), 385.001);
}

TEST(CostModel, AFlattenedAxisHasTheLargestAlphaAndBeta) {
  const Layout layout({{"a", 2}, {"b", 3}, {"c", 4}}, 24);
  const CostModel model(layout, {{5, 0.5}, {1, 1}, {2, 3}});
  EXPECT_DOUBLE_EQ(model.all_reduce("c", 100), 2 + 3 * 150 + 0.01);
  const CostModel flat = model.flatten({"a", "c"});
  EXPECT_DOUBLE_EQ(flat.all_gather("a_c", 80), 5 + 3 * 70 + 0.1);
  EXPECT_DOUBLE_EQ(flat.link("b").beta, 1);
  expect_refusal({"1 links"}, [&] { CostModel(layout, {{1, 1}}); });
  expect_refusal({"axis 'b'", "-1"}, [&] { CostModel(layout, {{1, 1}, {-1, 1}, {1, 1}}); });
}

}  // namespace
}  // namespace weft::test
