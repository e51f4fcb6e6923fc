#include "weft/mesh/mesh.hpp"

#include "support/ranks.hpp"
#include "support/views.hpp"
#include "weft/comm/collectives.hpp"
#include "weft/comm/detail/group.hpp"
#include "weft/comm/mpi.hpp"
#include "weft/mesh/cost.hpp"

namespace weft::test {
namespace {

using Ranks = std::vector<int>;

/// The job's ranks in a group, in its order, as its back end gathers them.
Ranks members_of(const Communicator& group) {
  const Vector<int> all("members", static_cast<std::size_t>(group.size()));
  all_gather(Space(), group, to_space(Ranks{world().rank()}), all);
  return to_host(all);
}

void expect_groups_follow_layout(const Mesh& mesh) {
  const int rank = world().rank();
  EXPECT_EQ(mesh.is_member(), mesh.layout().contains(rank));
  if (!mesh.is_member()) return;
  EXPECT_EQ(members_of(mesh.all()), mesh.layout().ranks());
  EXPECT_EQ(mesh.coordinates(), mesh.layout().coordinates(rank));
  for (const Axis& axis : mesh.layout().axes()) {
    EXPECT_EQ(mesh[axis.name].name(), axis.name);
    EXPECT_EQ(mesh[axis.name].rank(), mesh.layout().coordinate(rank, axis.name));
    EXPECT_EQ(members_of(mesh[axis.name]), mesh.layout().group(rank, axis.name));
  }
}

std::vector<Axis> two_by_rest(int ranks = world().size()) {
  return {{"dp", ranks % 2 == 0 ? 2 : 1}, {"ep", rest}};
}

/// A group that the application makes with MPI, and frees once Weft has it.
Communicator own_group(const char* name, int colour, int key) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, colour, key, &comm);
  Communicator group = from_mpi(runtime(), comm, name);
  MPI_Comm_free(&comm);
  return group;
}

TEST(Mesh, GroupsFollowTheLayout) {
  const Mesh mesh(runtime(), two_by_rest());
  expect_groups_follow_layout(mesh);
  EXPECT_FALSE(mesh.is_made_of_groups());
}

TEST(Mesh, PermutedAndPartialLayoutsAndTheirSubMeshesDoToo) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Ranks ranks;
    for (int rank = 0; rank < world().size(); ++rank)
      ranks.insert(ranks.begin() + dice.below(rank + 1), rank);
    if (seed % 2 == 1) ranks.resize(1 + dice.below(ranks.size()));
    std::vector<Axis> axes = two_by_rest(static_cast<int>(ranks.size()));
    axes.insert(axes.begin() + dice.below(3), {"pp", 1});

    const Mesh mesh = Mesh::of_layout(world(), Layout::of_ranks(axes, ranks));
    const Mesh flat = mesh.flatten({"dp", "ep"});
    const Mesh turned =
        flat.unflatten("dp_ep", {{"ep", rest}, {"dp", two_by_rest(mesh.layout().size())[0].size}});
    for (const Mesh& each : {mesh, flat, turned, mesh.slice({"ep"}), turned.slice({"ep", "dp"})}) {
      expect_groups_follow_layout(each);
    }
    if (mesh.is_member()) {
      EXPECT_EQ(mesh.slice({"ep"}).all(), mesh["ep"]) << "a group that stays is not made again";
    } else {
      EXPECT_TRUE(fails_with(Kind::input, {"is outside", "is_member"}, [&] { (void)mesh["dp"]; }));
    }
  }
}

TEST(Mesh, ByNodeFollowsTheNodesThatMpiReports) {
  EXPECT_EQ(Mesh(runtime(), two_by_rest(), {.by_node = true}).layout(),
            Layout(two_by_rest(), world().size()));
  if (world().size() != 4) GTEST_SKIP() << "the rest needs four ranks";
  int& node = detail::group_of(world()).job->node;
  const int real_node = std::exchange(node, world().rank() % 2);
  const Mesh mesh(runtime(), two_by_rest(), {.by_node = true});
  EXPECT_EQ(mesh.layout().ranks(), (Ranks{0, 2, 1, 3}));
  expect_groups_follow_layout(mesh);
  EXPECT_TRUE(fails_with(Kind::input, {"cannot stay within nodes"}, [] {
    Mesh(runtime(), {{"tp", 4}}, {.by_node = true});
  }));
  node = real_node;
}

TEST(Mesh, AShapeThatIsWrongOnOneRankFailsOnAll) {
  const bool is_odd_one = world().rank() == world().size() - 1;
  EXPECT_TRUE(fails_with(Kind::input, {"needs 9 ranks"}, [&] {
    Mesh(runtime(), {{"dp", is_odd_one ? 9 : rest}});
  }));
  EXPECT_TRUE(fails_with(Kind::input, {"has a rank 9"}, [] {
    Mesh::of_layout(world(), Layout::of_array({"dp"}, {0, 9}));
  }));
  if (world().size() == 1) GTEST_SKIP() << "the rest needs two ranks";
  EXPECT_TRUE(fails_with(Kind::input, {"(tp=", "(dp="}, [&] {
    Mesh(runtime(), {{is_odd_one ? "tp" : "dp", rest}});
  }));
}

TEST(MeshOfGroups, OfTheWorldAloneIsALine) {
  const Mesh mesh = Mesh::of_groups(world(), {world()});
  EXPECT_EQ(mesh.layout().axes(), (std::vector<Axis>{{"world", world().size()}}));
  EXPECT_EQ(mesh.layout().size(), world().size());
  EXPECT_EQ(mesh["world"], world());
  EXPECT_TRUE(mesh.is_made_of_groups());
}

TEST(MeshOfGroups, OfColumnsAndRowsKeepsThemAsItsAxes) {
  const int rank = world().rank();
  const int width = world().size() % 2 == 0 ? 2 : 1;
  for (const int order : {1, -1}) {
    const Communicator column = own_group("column", rank % width, order * rank);
    const Communicator row = own_group("row", rank / width, rank);
    const Mesh mesh = Mesh::of_groups(world(), {column, row});
    EXPECT_EQ(mesh.layout().axes(),
              (std::vector<Axis>{{"column", world().size() / width}, {"row", width}}));
    EXPECT_EQ(mesh["column"], column);
    EXPECT_EQ(mesh["row"], row);
    EXPECT_TRUE(mesh.is_made_of_groups());
    expect_groups_follow_layout(mesh);
    expect_groups_follow_layout(mesh.flatten({"column", "row"}));
    expect_groups_follow_layout(Mesh::of_groups(world(), {row}));
    if (world().size() != 4) continue;
    EXPECT_EQ(mesh.layout().ranks(), order == 1 ? (Ranks{0, 1, 2, 3}) : (Ranks{2, 3, 0, 1}));
  }
}

TEST(MeshOfGroups, RefusesGroupsThatFormNoGrid) {
  const int rank = world().rank();
  const auto refuses = [](const std::vector<Communicator>& axes, Phrases phrases) {
    return fails_with(Kind::input, phrases, [&] { Mesh::of_groups(world(), axes); });
  };
  EXPECT_TRUE(refuses({}, {"0 axes"}));
  EXPECT_TRUE(fails_with(Kind::input, {"MPI_COMM_NULL"},
                         [] { from_mpi(runtime(), MPI_COMM_NULL, "none"); }));
  if (world().size() == 1) GTEST_SKIP() << "the rest needs two ranks";
  EXPECT_TRUE(refuses({world(), own_group("again", 0, 0)}, {"do not form a grid", "need over"}));
  if (world().size() == 3) {
    EXPECT_TRUE(refuses({own_group("uneven", rank / 2, 0)}, {"uneven=1", "uneven=2"}));
  }
  if (world().size() != 4) GTEST_SKIP() << "the rest needs four ranks";
  const Communicator row = own_group("row", rank / 2, 0);
  EXPECT_TRUE(refuses({row, own_group("same", rank / 2, 0)}, {"do not form a grid"}));
  const Communicator twisted = own_group("twisted", rank % 2, rank % 2 == 0 ? rank : -rank);
  EXPECT_TRUE(refuses({twisted, row}, {"do not form a grid"}));
}

TEST(Mesh, HandsItsGroupsToTheApplication) {
  const Mesh mesh(runtime(), two_by_rest());
  MPI_Comm comm = to_mpi(mesh["ep"]);
  int rank = world().rank();
  MPI_Bcast(&rank, 1, MPI_INT, 0, comm);
  EXPECT_EQ(rank, mesh.layout().group(world().rank(), "ep").front());
  MPI_Comm_free(&comm);
}

TEST(Profile, GivesAllRanksOneModel) {
  const Mesh mesh(runtime(), {{"one", 1}, {"all", rest}});
  const CostModel model = profile(mesh, {.bytes = 1 << 20, .warm_ups = 1, .repeats = 3});
  EXPECT_EQ(model.link("one").alpha, 0);
  const auto [alpha, beta] = model.link("all");
  EXPECT_EQ(alpha > 0, world().size() > 1);
  EXPECT_EQ(world().all_reduce(alpha, Reduction::max), alpha);
  EXPECT_EQ(world().all_reduce(beta, Reduction::max), beta);
  EXPECT_TRUE(fails_with(Kind::input, {"0 repeats"}, [&] { profile(mesh, {.repeats = 0}); }));
}

}  // namespace
}  // namespace weft::test
