#include "weft/mesh/mesh.hpp"

#include "support/ranks.hpp"

namespace weft::test {
namespace {

TEST(Layout, FillsAxesInRowMajorOrder) {
  const Layout square({{"row", 4}, {"column", rest}}, 16);
  EXPECT_EQ(square.to_string(), "row=4,column=4");
  EXPECT_EQ(square.coordinate(11, "row"), 2);
  EXPECT_EQ(square.coordinate(11, "column"), 3);
  EXPECT_EQ(square.group(2, "column"), (std::vector{0, 1, 2, 3}));
  EXPECT_EQ(square.group(6, "row"), (std::vector{2, 6, 10, 14}));
  EXPECT_EQ(Layout(parse_axes("a=2, b , c = 2"), 12).group(7, "b"), (std::vector{7, 9, 11}));
}

TEST(Layout, NamesWhatDoesNotFit) {
  const auto refuses = [](const char* shape, Phrases phrases) {
    return fails_with(Kind::input, phrases, [&] { Layout(parse_axes(shape), 4); });
  };
  EXPECT_TRUE(refuses("dp=2,ep=3", {"dp=2,ep=3 needs 6 ranks, but the job has 4"}));
  EXPECT_TRUE(refuses("dp=3,ep=rest", {"a multiple of 3"}));
  EXPECT_TRUE(refuses("dp,ep", {"more than one size open"}));
  EXPECT_TRUE(refuses("dp=2,dp=2", {"'dp' is given twice"}));
  EXPECT_TRUE(refuses("dp=0", {"size 0"}));
  EXPECT_TRUE(refuses("dp=two", {"'two'"}));
  EXPECT_TRUE(refuses("2x2", {"'2x2' is not an axis name"}));
  EXPECT_TRUE(refuses("dp=4,", {"'' is not an axis name"}));
  EXPECT_TRUE(refuses("a=2000000000,b=2000000000,c=2000000000", {"larger than any job"}));
  const Layout line({{"dp", 4}}, 4);
  EXPECT_TRUE(
      fails_with(Kind::input, {"no axis 'tp' in dp=4"}, [&] { (void)line.index_of("tp"); }));
  EXPECT_TRUE(fails_with(Kind::input, {"rank 4"}, [&] { (void)line.coordinate(4, "dp"); }));
}

TEST(Mesh, GroupsFollowTheLayout) {
  const Mesh mesh(runtime(), {{"dp", world().size() % 2 == 0 ? 2 : 1}, {"ep", rest}});
  const int rank = world().rank();
  for (const char* axis : {"dp", "ep"}) {
    const Communicator& group = mesh[axis];
    EXPECT_EQ(group.name(), axis);
    EXPECT_EQ(group.rank(), mesh.layout().coordinate(rank, axis));
    std::vector<int> members(static_cast<std::size_t>(group.size()));
    members[static_cast<std::size_t>(group.rank())] = rank;
    group.all_reduce(std::span(members), Reduction::sum);
    EXPECT_EQ(members, mesh.layout().group(rank, axis));
  }
}

TEST(Mesh, AShapeThatIsWrongOnOneRankFailsOnAll) {
  const bool is_odd_one = world().rank() == world().size() - 1;
  EXPECT_TRUE(fails_with(Kind::input, {"needs 9 ranks"}, [&] {
    Mesh(runtime(), {{"dp", is_odd_one ? 9 : rest}});
  }));
  if (world().size() == 1) return;
  EXPECT_TRUE(fails_with(Kind::input, {"(tp=", "(dp="}, [&] {
    Mesh(runtime(), {{is_odd_one ? "tp" : "dp", rest}});
  }));
}

}  // namespace
}  // namespace weft::test
