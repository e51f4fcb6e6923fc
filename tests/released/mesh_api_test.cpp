#include <weft/comm/collectives.hpp>
#include <weft/comm/mpi.hpp>
#include <weft/mesh/cost.hpp>

#include "support/ranks.hpp"
#include "support/views.hpp"

namespace weft::test {
namespace {

using Ints = std::vector<int>;

// A job has one Runtime, so this is only compiled.
[[maybe_unused]] void start_and_fail(int argc, char** argv) {
  const CommOptions comm{.backend = Backend::nccl,
                         .config = "nccl.json",
                         .other_groups = {"halo"},
                         .report_settings = false,
                         .check = true};
  Runtime later(argc, argv,
                RuntimeOptions{.catch_stop_signals = false,
                               .timeout = std::chrono::seconds(1),
                               .comm = comm,
                               .connect_later = true});
  later.connect(comm);
  later.report_failure(Error(Error::Kind::io, "why"));
  const Runtime plain;
  const Runtime threaded({.mpi_thread_multiple = true});
}

TEST(ReleasedComm, TheRuntime) {
  const Runtime& job = runtime();
  EXPECT_NE(job.backend(), Backend::automatic);
  EXPECT_EQ(backend_named(name_of(Backend::mpi)), Backend::mpi);
  EXPECT_FALSE(job.summary().empty() || job.stop_requested() || job.stop_requested(job.world()));
  EXPECT_FALSE(job.stop_signalled());
  const Placement& place = job.placement();
  EXPECT_FALSE(place.host.empty() || place.cores.empty() || place.node > job.world().rank());
  EXPECT_EQ(place.gpu < 0, place.gpu_name.empty() && place.gpu_uuid.empty());
  const Component mpi = job.components().front();
  EXPECT_TRUE(mpi.name == "MPI" && !mpi.version.empty());
  EXPECT_TRUE(job.comm_settings().empty());
  const CommSetting setting{.group = "tp",
                            .key = "k",
                            .value = "v",
                            .effect = CommSetting::Effect::applied,
                            .reason = ""};
  EXPECT_EQ(name_of(setting.effect), "applied");
  EXPECT_NE(name_of(CommSetting::Effect::process_wide), name_of(CommSetting::Effect::unsupported));
}

TEST(ReleasedComm, HostCalls) {
  const Communicator alone = world().split(world().rank(), 0, "alone").duplicate("again");
  EXPECT_TRUE(alone.rank() == 0 && alone.size() == 1 && alone.name() == "again" &&
              alone != world());
  alone.barrier();
  EXPECT_EQ(alone.gather(alone.broadcast("x", 0), 0), std::vector<std::string>{"x"});
  std::array<std::int64_t, 1> values{};
  alone.all_to_all(alone.all_gather(7), values);
  alone.all_reduce(std::span(values), Reduction::product);
  EXPECT_TRUE(alone.any(alone.all_reduce(values[0], Reduction::min) == 7));
  alone.together([] {});
  alone.on_first_rank([] {});
  alone.require_same("what", "value");
  alone.throw_if_any_failed(nullptr);
  MPI_Comm handle = to_mpi(world());
  EXPECT_EQ(from_mpi(runtime(), handle, "own").size(), world().size());
  MPI_Comm_free(&handle);
}

TEST(ReleasedComm, Collectives) {
  const Communicator alone = world().split(world().rank(), 0, "alone");
  const Space space;
  const Vector<int> in = to_space(Ints{1, 2});
  const Vector<int> out("out", 2);
  const auto arrived = [&](Request request = {}) {
    if (!request.done()) request.wait();
    EXPECT_EQ(to_host(out), (Ints{1, 2}));
    Kokkos::deep_copy(out, 0);
  };
  const std::array<std::int64_t, 1> rows{2};
  const std::array parts{Segment{.offset = 0, .count = 2}};

  barrier(space, alone);
  start_barrier(space, alone).wait();
  broadcast(space, alone, in, 0);
  start_broadcast(space, alone, in).wait();
  reduce(space, alone, in, out, Reduction::sum, 0);
  arrived();
  arrived(start_reduce(space, alone, in, out, Reduction::sum));
  all_reduce(space, alone, in, out, Reduction::max);
  arrived();
  arrived(start_all_reduce(space, alone, in, out, Reduction::max));
  reduce_scatter(space, alone, in, out, Reduction::sum);
  arrived();
  arrived(start_reduce_scatter(space, alone, in, out, Reduction::sum));
  all_gather(space, alone, in, out);
  all_gather(space, alone, in, out, rows);
  arrived();
  arrived(start_all_gather(space, alone, in, out));
  arrived(start_all_gather(space, alone, in, out, rows));
  all_to_all(space, alone, in, out);
  all_to_all(space, alone, in, parts, out, parts);
  arrived();
  arrived(start_all_to_all(space, alone, in, out));
  arrived(start_all_to_all(space, alone, in, parts, out, parts));
  send_receive(space, alone, in, 0, out, 0);
  arrived();
  arrived(start_send_receive(space, alone, in, 0, out, 0));
  send(space, alone, in, no_rank);
  receive(space, alone, out, no_rank);
  start_send(space, alone, in, no_rank).wait();
  start_receive(space, alone, out, no_rank).wait();
}

TEST(ReleasedMesh, LayoutsAndCosts) {
  const Layout layout(parse_axes("dp=2,tp"), 4);
  EXPECT_EQ(layout.axes().back(), (Axis{.name = "tp", .size = 2}));
  EXPECT_EQ(layout, Layout::of_ranks({{"dp", 2}, {"tp", rest}}, layout.ranks()));
  const RankArray logical{{0, 1}, {2, 3}};
  EXPECT_EQ(layout, Layout::of_array({"dp", "tp"}, logical, {0, 1, 2, 3}));
  EXPECT_EQ(layout, Layout::by_node(layout.axes(), Ints{0, 0, 1, 1}));
  EXPECT_EQ(layout, layout.flatten({"dp", "tp"}, "all").unflatten("all", layout.axes()));
  EXPECT_TRUE(layout.size() == 4 && layout.contains(3) && layout.index_of("tp") == 1);
  EXPECT_EQ(layout.rank_at(layout.coordinates(2)), layout.position(2));
  EXPECT_EQ(layout.coordinate(2, "dp"), 1);
  EXPECT_EQ(layout.group(2, "tp"), layout.groups("tp").back());
  EXPECT_EQ(layout.slice(2, {"tp"}).in_physical_order("row").to_string(), "row=2");

  const CostModel model(layout, {Link{.alpha = 2, .beta = 1}, Link{}});
  EXPECT_NEAR(model.all_gather("dp", 8), 6, 0.2);
  EXPECT_NEAR(model.all_reduce("dp", 8), 10, 0.2);
  EXPECT_NEAR(model.reduce_scatter("dp", 8), 6, 0.2);
  EXPECT_NEAR(model.all_to_all("dp", 8), 4, 0.2);
  EXPECT_EQ(model.flatten({"dp", "tp"}, "all").link("all").alpha, 2);
  EXPECT_EQ(model.layout(), layout);
}

TEST(ReleasedMesh, Meshes) {
  const Mesh mesh(runtime(), {{"dp", 1}, {"tp", rest}}, MeshOptions{.by_node = true});
  EXPECT_EQ(mesh.coordinates(), (Ints{0, mesh["tp"].rank()}));
  EXPECT_EQ(Mesh(world(), mesh.layout().axes()).all().size(), world().size());
  EXPECT_TRUE(Mesh::of_layout(world(), mesh.layout()).is_member());
  EXPECT_TRUE(Mesh::of_groups(world(), {mesh["dp"], mesh["tp"]}).is_made_of_groups());
  const Communicator& of_temporary = mesh.flatten({"dp", "tp"}, "all")["all"];
  EXPECT_EQ(of_temporary.size(), world().size());
  EXPECT_EQ(mesh.slice({"tp"}).unflatten("tp", {{"a", 1}, {"b", rest}})["a"].size(), 1);
  const ProfileOptions options{.bytes = 1024, .warm_ups = 1, .repeats = 1};
  EXPECT_EQ(profile(mesh, options).link("dp").beta, 0);
}

}  // namespace
}  // namespace weft::test
