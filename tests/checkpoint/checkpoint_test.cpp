#include "weft/checkpoint/checkpoint.hpp"

#include <array>
#include <list>

#include "checkpoint/sample_state.hpp"
#include "support/boxes.hpp"

namespace weft::test {
namespace {

/// Random tensors, dealt out in random boxes. Byte b of a tensor is a function of b alone.
class RandomState {
 public:
  RandomState(std::uint64_t tensor_seed, std::uint64_t sharding_seed, const Communicator& ranks) {
    Dice tensors(tensor_seed);
    Dice sharding(sharding_seed);
    for (const char* key : {"a", "b \"quoted\"/\u00e9", "c"}) {
      const auto type = static_cast<ElementType>(tensors.below(12));
      const Shape shape = random_shape(tensors);
      for (const Box& box : random_cover(sharding, shape)) {
        for (int replica = 0; replica < 2; ++replica) {
          if (sharding.below(ranks.size()) == ranks.rank())
            add(key, {type, shape, box, {}, replica});
        }
      }
    }
  }

  void fill() { std::ranges::copy(expected, actual.begin()); }

  State state;
  std::list<std::vector<std::uint8_t>> expected;
  std::list<std::vector<std::uint8_t>> actual;

 private:
  void add(const char* key, ShardedTensor tensor) {
    auto& bytes = expected.emplace_back();
    const std::int64_t width = size_of(tensor.type);
    for (const std::int64_t element : positions_of(tensor.box, tensor.global_shape)) {
      for (std::int64_t byte = element * width; byte < (element + 1) * width; ++byte) {
        bytes.push_back(
            static_cast<std::uint8_t>(Random(0).bits(static_cast<std::uint64_t>(byte))));
      }
    }
    tensor.host_data = actual.emplace_back(bytes.size()).data();
    state.add(key, tensor);
  }
};

TEST(Checkpoint, AnyShardingOnAnyRanksLoadsAnyOther) {
  const SharedFolder folder;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Dice dice(seed + 5000);
    on_first_ranks(1 + dice.below(world().size()), [&](const Communicator& ranks) {
      RandomState saved(seed, seed + 1000, ranks);
      saved.fill();
      save_checkpoint(ranks, folder / "c", saved.state);
    });
    on_first_ranks(1 + dice.below(world().size()), [&](const Communicator& ranks) {
      RandomState loaded(seed, seed + 2000, ranks);
      load_checkpoint(ranks, folder / "c", loaded.state);
      EXPECT_EQ(loaded.actual, loaded.expected) << "seed " << seed;
    });
  }
}

fs::path last_file_in(const fs::path& checkpoint) {
  return checkpoint / ("rank-0000" + std::to_string(world().size() - 1) + "-0.safetensors");
}

TEST(Checkpoint, EveryKindOfDamageIsFoundOnAllRanks) {
  const SharedFolder folder;
  const fs::path file = last_file_in(folder / "c");
  constexpr std::size_t data_start = 4096;
  SampleState sample(600'000);  // over two checksum blocks
  const std::array<std::function<void()>, 6> harms{
      [&] { flip_bit(file, 20); },
      [&] { flip_bit(file, data_start); },
      [&] { flip_bit(file, fs::file_size(file) - 1); },
      [&] { fs::resize_file(file, fs::file_size(file) - 1); },
      [&] { fs::resize_file(file, fs::file_size(file) + 1); },
      [&] { fs::remove(file); }};
  for (const auto& harm : harms) {
    save_checkpoint(world(), folder / "c", sample.at(1));
    tamper(harm);
    EXPECT_TRUE(fails_with(Kind::damaged, {file.string(), "'w'"},
                           [&] { load_checkpoint(world(), folder / "c", sample.at(2)); }));
    EXPECT_EQ(sample.step, 2);
  }
}

TEST(Checkpoint, APartialReadVerifiesJustItsOwnBlocks) {
  const SharedFolder folder;
  constexpr std::int64_t length = 600'000;
  constexpr std::int64_t block = (1 << 20) / sizeof(int);
  SampleState sample(length);
  save_checkpoint(world(), folder / "c", sample.at(0));
  tamper([&] { flip_bit(folder / "c/rank-00000-0.safetensors", 4096); });

  std::array<int, 2> pair{};
  const auto load_pair = [&](std::int64_t first) {
    State state;
    state.add("w", {ElementType::i32, {length * world().size()}, {{first}, {2}}, pair.data()});
    load_checkpoint(world(), folder / "c", state);
  };
  load_pair(2 * block - 1);
  EXPECT_EQ(pair, (std::array<int, 2>{2 * block - 1, 2 * block}));
  EXPECT_TRUE(fails_with(Kind::damaged, {"fails its checksum"}, [&] { load_pair(block - 1); }));
}

TEST(Checkpoint, AFaultyDescriptionIsRefusedBeforeAnythingIsWritten) {
  const SharedFolder folder;
  std::array<float, 4> values{};
  const bool is_last = world().rank() == world().size() - 1;
  const auto refuses = [&](Phrases phrases, const std::vector<ShardedTensor>& last_ranks_pieces) {
    State state;
    for (const ShardedTensor& piece : last_ranks_pieces) {
      if (is_last) state.add("t", piece);
    }
    return fails_with(Kind::input, phrases, [&] { save_checkpoint(world(), folder / "c", state); });
  };
  const auto piece = [&](std::int64_t size, std::int64_t offset, std::int64_t length) {
    return ShardedTensor{ElementType::f32, {size}, {{offset}, {length}}, values.data()};
  };
  EXPECT_TRUE(refuses({"'t'", "no piece holds element [3]"}, {piece(4, 0, 3)}));
  EXPECT_TRUE(refuses({"2 pieces hold element [2]"}, {piece(4, 0, 3), piece(4, 2, 2)}));
  EXPECT_TRUE(refuses({"F32 [4]", "F32 [5]"}, {piece(4, 0, 2), piece(5, 2, 2)}));
  EXPECT_TRUE(refuses({"does not lie within [4]"}, {piece(4, 3, 2)}));
  EXPECT_TRUE(refuses({"has no data"}, {{ElementType::f32, {4}, {{0}, {4}}}}));
  EXPECT_TRUE(names_in(folder.path()).empty());
}

TEST(Checkpoint, RanksMustAgreeOnCounters) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  const SharedFolder folder;
  SampleState sample;
  EXPECT_TRUE(fails_with(Kind::input, {"ranks 0 and 1 disagree on 'step'"}, [&] {
    save_checkpoint(world(), folder / "c", sample.at(world().rank()));
  }));
}

TEST(Checkpoint, OtherSettingsOrShapesAreRefusedWithTheStateUnchanged) {
  const SharedFolder folder;
  SampleState saved;
  saved.state.require("dim", "128");
  saved.state.require("seed", "1");
  save_checkpoint(world(), folder / "c", saved.at(1));
  const auto refuses = [&](SampleState& sample, Phrases phrases) {
    auto result = fails_with(Kind::input, phrases,
                             [&] { load_checkpoint(world(), folder / "c", sample.at(2)); });
    return sample.is_at(2) ? result : ::testing::AssertionFailure() << "the state was changed";
  };

  SampleState other_settings;
  other_settings.state.require("dim", "64");
  other_settings.state.require("new", "x");
  EXPECT_TRUE(refuses(other_settings, {"dim was 128, and is now 64", "new was not set"}));
  SampleState other_shape(50);
  EXPECT_TRUE(refuses(other_shape, {"'w' is I32 [", "make them the same"}));
  SampleState more;
  more.state.add("epoch", more.step);
  EXPECT_TRUE(refuses(more, {"'epoch' is not in the checkpoint"}));
}

TEST(Checkpoint, NeverReplacesAFolderOfOtherFiles) {
  const SharedFolder folder;
  const fs::path precious = folder.with_file("thesis.tex", "years");
  SampleState sample;
  EXPECT_TRUE(fails_with(Kind::input, {"not a checkpoint"},
                         [&] { save_checkpoint(world(), folder.path(), sample.at(1)); }));
  EXPECT_EQ(read_file(precious), "years");
  save_checkpoint(world(), folder / "c", sample.at(1));
  (void)folder.with_file("c/notes.txt", "mine");
  EXPECT_TRUE(fails_with(Kind::input, {"would delete 'notes.txt'"},
                         [&] { save_checkpoint(world(), folder / "c", sample.at(2)); }));
  EXPECT_TRUE(fails_with(Kind::input, {"does not exist"},
                         [&] { load_checkpoint(world(), folder / "absent", sample.state); }));
}

}  // namespace
}  // namespace weft::test
