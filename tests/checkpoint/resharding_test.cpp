// Random tensors in random shardings, saved on some ranks and loaded on others.

#include <cstring>

#include "checkpoint/sample_state.hpp"
#include "support/random_state.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/diff.hpp"
#include "weft/comm/detail/group.hpp"

namespace weft::test {
namespace {

void save_randomly(const fs::path& path, std::uint64_t seed, Dice& dice) {
  const FineGrain grain(dice);
  const bool in_background = dice.below(2) == 0;
  const auto sharding = dice.below(std::uint64_t{1000});
  on_first_ranks(1 + dice.below(world().size()), [&](const Communicator& ranks) {
    const RandomState saved(seed, sharding, ranks, true);
    CheckpointWriter writer(ranks);
    in_background ? writer.start_save(path, saved.state) : writer.save(path, saved.state);
  });
}

TEST(Resharding, AnyShardingOnAnyRanksLoadsAnyOther) {
  const SharedFolder folder;
  int& node = detail::group_of(world()).job->node;
  const int real_node = node;
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed + 5000);
    save_randomly(folder / "c", seed, dice);

    const FineGrain grain(dice);
    const LoadOptions options{.not_requested = Strictness::error, .share_reads = dice.below(4) > 0};
    node =
        real_node + world().rank() % (1 + dice.below(4));  // so that reads also travel as messages
    on_first_ranks(1 + dice.below(world().size()), [&](const Communicator& ranks) {
      RandomState loaded(seed, seed + 2000, ranks, false);
      const CheckpointReader reader(ranks, folder / "c");
      reader.load(loaded.state, options);
      EXPECT_TRUE(loaded.has_its_values());
      EXPECT_EQ(reader.verify(), std::vector<std::string>());
    });
    node = real_node;
    if (seed % 4 != 0) continue;
    save_randomly(folder / "other", seed, dice);
    EXPECT_TRUE(diff_checkpoints(world(), folder / "c", folder / "other").empty());
  }
}

TEST(Resharding, ManyOverlappingBoxesLoad) {
  const SharedFolder folder;
  SampleState sample;
  save_checkpoint(world(), folder / "c", sample.at(0));
  std::vector<std::vector<int>> windows(40, std::vector<int>(60));
  State state;
  for (std::int64_t first = 0; first < 40; ++first) {
    state.add("w", ShardedTensor::at_offset(windows[static_cast<std::size_t>(first)],
                                            {std::int64_t{100} * world().size()}, {first}));
  }
  Dice dice(0);
  const FineGrain grain(dice);
  load_checkpoint(world(), folder / "c", state);
  for (int first = 0; first < 40; ++first)
    EXPECT_EQ(windows[static_cast<std::size_t>(first)].back(), first + 59);
}

TEST(Resharding, ViewsOfAnyLayoutMoveBetweenMeshes) {
  const SharedFolder folder;
  const Shape shape{5, 7};
  const auto filled = [&](const Box& box, const auto& view) {
    auto host = Kokkos::create_mirror(view);
    for (std::int64_t row = 0; row < box.shape[0]; ++row) {
      for (std::int64_t column = 0; column < box.shape[1]; ++column) {
        host(row, column) = Kokkos::complex<double>(static_cast<double>(box.offset[0] + row),
                                                    static_cast<double>(box.offset[1] + column));
      }
    }
    return host;
  };
  using Complex = Kokkos::complex<double>;
  const Mesh grid(runtime(), {{"dp", world().size() % 2 == 0 ? 2 : 1}, {"tp", rest}});
  const Box mine = box_on_mesh(shape, grid, {{"tp", 1}});
  const Kokkos::View<Complex**, Kokkos::LayoutLeft, Space::memory_space> left("left", mine.shape[0],
                                                                              mine.shape[1]);
  Kokkos::deep_copy(left, filled(mine, left));
  save_checkpoint(world(), folder / "c",
                  {{"z", ShardedTensor::on_mesh(left, shape, grid, {{"tp", 1}})}});

  const std::vector<Split> nested{{"dp", 0}, {"tp", 0}};
  const Box wanted = box_on_mesh(shape, grid, nested);
  if (world().size() == 4) {
    EXPECT_EQ(wanted.shape[0],
              (std::array{2, 1, 1, 1}.at(static_cast<std::size_t>(world().rank()))));
  }
  const Kokkos::View<Complex** [3], Kokkos::LayoutRight, Space::memory_space> wide(
      "wide", wanted.shape[0], 7);
  State state{{"z", ShardedTensor::on_mesh(Kokkos::subview(wide, Kokkos::ALL, Kokkos::ALL, 1),
                                           shape, grid, nested)}};
  load_checkpoint(world(), folder / "c", state);
  const auto expected = filled(wanted, Matrix<Complex>("expected", wanted.shape[0], 7));
  const std::vector<Complex> loaded = to_host(wide);
  for (std::size_t at = 0; at < loaded.size(); ++at)
    EXPECT_EQ(loaded[at], at % 3 == 1 ? expected.data()[at / 3] : Complex());
  EXPECT_TRUE(fails_with(Kind::input, {"box_on_mesh"},
                         [&] { ShardedTensor::on_mesh(wide, shape, grid, {}); }));
}

}  // namespace
}  // namespace weft::test
