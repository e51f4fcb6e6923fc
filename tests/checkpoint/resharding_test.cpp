// Random tensors in random shardings, saved on some ranks and loaded on others.

#include <cstring>
#include <list>

#include "checkpoint/sample_state.hpp"
#include "support/boxes.hpp"
#include "support/views.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/diff.hpp"
#include "weft/comm/detail/group.hpp"

namespace weft::test {
namespace {

using Bytes = std::vector<std::uint8_t>;

constexpr std::uint8_t filler = 0xEE;

/// Byte b of a tensor is a function of b alone, so a plain array is the model.
class RandomState {
 public:
  RandomState(std::uint64_t tensor_seed, std::uint64_t sharding_seed, const Communicator& ranks,
              bool has_values)
      : has_values_(has_values),
        own_(sharding_seed * 7 + static_cast<std::uint64_t>(ranks.rank())) {
    Dice tensors(tensor_seed);
    Dice sharding(sharding_seed);
    for (const char* key : {"a", "b \"quoted\"/\u00e9", "c", "d.0", "d.1"}) {
      const auto type = static_cast<ElementType>(tensors.below(19));
      const Shape shape = random_shape(tensors);
      // Replica 2 has another sharding altogether.
      const std::array covers{random_cover(sharding, shape), random_cover(sharding, shape)};
      for (int replica = 0; replica < 3; ++replica) {
        for (const Box& box : covers.at(replica == 2 ? 1 : 0)) {
          for (const auto& range : random_ranges(sharding, box)) {
            if (sharding.below(ranks.size()) == ranks.rank())
              add(key, type, shape, box, range, replica);
          }
        }
      }
    }
  }

  [[nodiscard]] bool has_its_values() const {
    return std::all_of(arrays_.begin(), arrays_.end(), [](const Array& array) {
      return (array.is_on_device ? to_host(array.on_device) : array.on_host) == array.expected;
    });
  }

  State state;

 private:
  struct Array {
    Bytes expected;
    Bytes on_host;
    Vector<std::uint8_t> on_device;
    bool is_on_device = false;
  };

  static std::vector<std::optional<FlatRange>> random_ranges(Dice& dice, const Box& box) {
    if (dice.below(2) == 0) return {std::nullopt};
    const std::int64_t count =
        std::ssize(positions_of({Shape(box.shape.size()), box.shape}, box.shape));
    const std::int64_t second = dice.below(count + 1);
    const std::int64_t first = dice.below(second + 1);
    return {FlatRange{0, first}, FlatRange{first, second}, FlatRange{second, count}};
  }

  /// Row-major or column-major, with or without gaps. Returns the elements that they span.
  std::int64_t choose_strides(TensorData& data) {
    const bool is_reversed = own_.below(3) == 0;
    const bool has_gaps = own_.below(3) == 0;
    std::int64_t span = has_gaps ? 1 + own_.below(2) : 1;
    data.strides = data.shape;
    for (std::size_t step = 0; step < data.shape.size(); ++step) {
      const std::size_t axis = is_reversed ? step : data.shape.size() - 1 - step;
      data.strides[axis] = span;
      span *= data.shape[axis] + (has_gaps ? 1 : 0);
    }
    return span;
  }

  void add(const char* key, ElementType type, const Shape& shape, const Box& box,
           std::optional<FlatRange> range, int replica) {
    std::vector<std::int64_t> positions = positions_of(box, shape);
    if (range) positions = {positions.begin() + range->begin, positions.begin() + range->end};
    ShardedTensor tensor{{}, box.shape, shape, box.offset, {}, range, {.replica_id = replica}};
    while (!tensor.local_shape.empty() && tensor.local_shape.front() == 1 && own_.below(2) == 0) {
      tensor.local_shape.erase(tensor.local_shape.begin());
      ++tensor.options.prepended_axes;
    }
    TensorData& data = tensor.data =
        TensorData(type, range ? Shape{std::ssize(positions)} : tensor.local_shape);
    const std::int64_t width = size_of(type);
    Array& array = arrays_.emplace_back();
    array.expected.assign(static_cast<std::size_t>(choose_strides(data) * width), filler);
    for (std::int64_t index = 0; index < std::ssize(positions); ++index) {
      std::int64_t place = 0;
      std::int64_t rest_of_index = index;
      for (std::size_t axis = data.shape.size(); axis-- > 0; rest_of_index /= data.shape[axis]) {
        place += rest_of_index % data.shape[axis] * data.strides[axis];
      }
      for (std::int64_t byte = 0; byte < width; ++byte) {
        const auto global =
            static_cast<std::uint64_t>(positions[static_cast<std::size_t>(index)] * width + byte);
        array.expected[static_cast<std::size_t>(place * width + byte)] =
            static_cast<std::uint8_t>(Random(0).bits(global));
      }
    }
    array.on_host = has_values_ ? array.expected : Bytes(array.expected.size(), filler);
    data.is_on_device = array.is_on_device =
        own_.below(3) == 0;  // without a GPU, its kernels still run
    if (array.is_on_device) array.on_device = to_space(array.on_host);
    data.pointer = array.is_on_device ? array.on_device.data() : array.on_host.data();
    state.add(key, tensor);
  }

  bool has_values_;
  Dice own_;
  std::list<Array> arrays_;
};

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
