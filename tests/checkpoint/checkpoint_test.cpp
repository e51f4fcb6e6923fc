#include "weft/checkpoint/checkpoint.hpp"

#include <array>
#include <numeric>
#include <thread>

#include "checkpoint/sample_state.hpp"
#include "weft/checkpoint/detail/saving/save_plan.hpp"
#include "weft/state/detail/strided.hpp"

namespace weft::test {
namespace {

class Checkpoint : public ::testing::Test {
 protected:
  [[nodiscard]] fs::path file_of(int writer) const {
    return path / ("rank-0000" + std::to_string(writer) + "-0.safetensors");
  }

  const SharedFolder folder;
  const fs::path path = folder / "c";
  const int rank = world().rank();
  const int ranks = world().size();
  static constexpr std::size_t data_start = 4096;
};

TEST_F(Checkpoint, EveryKindOfDamageIsFoundOnAllRanks) {
  const fs::path file = file_of(ranks - 1);
  SampleState sample(150'000);  // over two checksum blocks
  save_checkpoint(world(), folder / "other", sample.at(5));
  const std::array<std::function<void()>, 8> harms{
      [&] { flip_bit(file, 50); },
      [&] { flip_bit(file, data_start - 1); },
      [&] { flip_bit(file, data_start); },
      [&] { flip_bit(file, fs::file_size(file) - 1); },
      [&] { fs::resize_file(file, fs::file_size(file) - 1); },
      [&] { fs::resize_file(file, fs::file_size(file) + 1); },
      [&] {
        fs::copy(folder / "other" / file.filename(), file, fs::copy_options::overwrite_existing);
      },
      [&] { fs::remove(file); }};
  for (const auto& harm : harms) {
    save_checkpoint(world(), path, sample.at(1));
    tamper(harm);
    EXPECT_TRUE(fails_with(Kind::damaged, {file.string(), "'w'"},
                           [&] { load_checkpoint(world(), path, sample.at(2)); }));
    EXPECT_EQ(sample.step, 2);
    const std::vector<std::string> faults = CheckpointReader(world(), path).verify();
    ASSERT_EQ(faults.size(), 1);
    EXPECT_TRUE(mentions(faults[0], {file.string(), "'w'"}));
  }
}

TEST_F(Checkpoint, AFileOutOfReachIsNotCalledDamaged) {
  const fs::path file = file_of(ranks - 1);
  SampleState sample;
  save_checkpoint(world(), path, sample.at(1));
  tamper([&] {
    fs::remove(file);
    fs::create_symlink(file, file);  // unlike a permission, a loop stops root too
  });
  EXPECT_TRUE(fails_with(Kind::io, {"cannot", file.string(), "symbolic links"},
                         [&] { load_checkpoint(world(), path, sample.at(2)); }));
  EXPECT_TRUE(fails_with(Kind::io, {"cannot", file.string(), "symbolic links"},
                         [&] { (void)CheckpointReader(world(), path).verify(); }));
}

TEST_F(Checkpoint, AFlippedBitInAnyByteOfAnyFileIsFound) {
  SampleState sample(3);
  save_checkpoint(world(), path, sample.at(1));
  for (const std::string& name : names_in(path)) {
    const std::string bytes = read_file(path / name);
    for (std::size_t byte = 0; byte < bytes.size();
         byte +=
         bytes.substr(byte, 200) == std::string(200, ' ') ? 199 : static_cast<std::size_t>(ranks)) {
      tamper([&] { flip_bit(path / name, byte); });
      EXPECT_TRUE(fails_with(Kind::damaged, {name}, [&] {
        load_checkpoint(world(), path, sample.state);
      })) << byte;
      tamper([&] { flip_bit(path / name, byte); });
    }
  }
}

TEST_F(Checkpoint, APartialLoadReadsAndVerifiesJustItsOwnBlocks) {
  constexpr std::int64_t length = 300'000;
  const std::int64_t block = detail::granularity().block_bytes / 4;
  SampleState sample(length);
  save_checkpoint(world(), path, sample.at(0));
  tamper([&] { flip_bit(file_of(0), data_start); });

  std::vector<int> pair(2);
  const auto load_pair = [&](std::int64_t first) {
    State state{{"w", ShardedTensor::at_offset(pair, {length * ranks}, {first})}};
    return load_checkpoint(world(), path, state);
  };
  const LoadReport report = load_pair(2 * block - 1);
  EXPECT_EQ(pair[1], 2 * block);
  EXPECT_EQ(world().all_reduce(report.bytes_read, Reduction::sum), 2 * block * 4);
  EXPECT_EQ(world().all_reduce(report.files_opened, Reduction::sum), 1);
  EXPECT_TRUE(fails_with(Kind::damaged, {"fails its checksum"}, [&] { load_pair(block - 1); }));
}

TEST_F(Checkpoint, ALoadBeyondTheCachesIsExactAndVerified) {
  // On one rank, to be quick. It starts and ends within a cache line, and has a guard at each end.
  const std::size_t count = rank == 0 ? detail::beyond_caches / sizeof(int) + 1001 : 0;
  std::vector<int> saved(count + 2);
  std::iota(saved.begin(), saved.end(), 0);
  std::vector<int> loaded(count + 2, -1);
  const auto state_of = [&](std::vector<int>& values) {
    State state;
    if (rank == 0)
      state.add("large",
                ShardedTensor::from_rank_offsets({&values[1], {std::ssize(values) - 2}}, {}));
    return state;
  };
  save_checkpoint(world(), path, state_of(saved));
  State state = state_of(loaded);
  load_checkpoint(world(), path, state);
  saved.front() = saved.back() = -1;
  EXPECT_TRUE(loaded == saved);

  world().on_first_rank([&] { flip_bit(file_of(0), 1 << 20); });
  EXPECT_TRUE(fails_with(Kind::damaged, {"fails its checksum"},
                         [&] { load_checkpoint(world(), path, state); }));
}

TEST_F(Checkpoint, ReplicasShareTheWritingAndTheReadingEvenly) {
  std::vector<std::vector<int>> arrays(24, std::vector<int>(1000, 7));
  arrays.emplace_back(6 << 20, 7);
  State state;
  for (std::size_t index = 0; index < arrays.size(); ++index) {
    state.add(std::to_string(index),
              ShardedTensor::from_rank_offsets(arrays[index], {}, {.replica_id = {0, rank}}));
  }
  const std::int64_t share = ((6 << 20) + 24'000) * std::int64_t{4} / ranks;
  save_checkpoint(world(), path, state);
  EXPECT_LE(fs::file_size(file_of(rank)), 2 * data_start + static_cast<std::size_t>(share));

  arrays.back().back() = 0;
  const LoadReport report = load_checkpoint(world(), path, state);
  EXPECT_EQ(arrays.back().back(), 7);
  EXPECT_EQ(report.bytes_read, share);
  EXPECT_EQ(load_checkpoint(world(), path, state, {.share_reads = false}).bytes_read,
            share * ranks);
}

TEST_F(Checkpoint, AStackOfLayersIsOnePieceInOneFile) {
  std::vector<std::vector<int>> layers(10, std::vector<int>(4));
  State state;
  for (int layer = 9; layer >= 0; --layer) {
    state.add("w", ShardedTensor::from_rank_offsets(layers[static_cast<std::size_t>(layer)],
                                                    {{0, layer, 10}, {1, rank, ranks}},
                                                    {.prepended_axes = 1}));
  }
  save_checkpoint(world(), path, state);
  const CheckpointInfo info = CheckpointReader(world(), path).info();
  EXPECT_EQ(info.tensors.at(0).pieces, ranks);
  EXPECT_EQ(info.files, ranks + 2);
  EXPECT_EQ(names_in(path).size(), info.files);
}

TEST_F(Checkpoint, AReplicatedStackIsNotDealtOutLayerByLayer) {
  std::vector<int> layer(4);
  State state;
  for (int index = 0; index < 30; ++index) {
    state.add("w", ShardedTensor::from_rank_offsets(layer, {{0, index, 30}},
                                                    {.replica_id = rank, .prepended_axes = 1}));
  }
  save_checkpoint(world(), path, state);
  EXPECT_EQ(names_in(path).size(), 3);
}

TEST_F(Checkpoint, AFileThatVanishesBeforeTheCommitIsAnErrorAndReadersTouchNothing) {
  SampleState sample;
  CheckpointWriter writer(world());
  writer.start_save(path, sample.at(1));
  EXPECT_TRUE(
      fails_with(Kind::input, {"does not exist"}, [&] { CheckpointReader(world(), path); }));
  tamper([&] {
    const fs::path index = folder / names_in(folder.path()).at(0) / "index-0.bin";
    while (!fs::remove(index)) std::this_thread::yield();
  });
  EXPECT_TRUE(fails_with(Kind::io, {"index-0.bin", "cannot see it"}, [&] { writer.wait(); }));
  EXPECT_FALSE(fs::exists(path));
}

TEST_F(Checkpoint, APlanIsKeptUntilSomeRanksDescriptionChanges) {
  SampleState sample;
  detail::SavePlan plan;
  const auto update = [&] {
    plan.update(
        world(),
        detail::FlatState(detail::contents_of(sample.state), detail::FlatState::Use::save).items);
  };
  update();
  plan.index = "kept";
  update();
  EXPECT_EQ(plan.index, "kept");
  if (rank == ranks - 1)
    sample.state.add("more", ShardedTensor::from_rank_offsets(sample.values, {}));
  update();
  EXPECT_NE(plan.index, "kept");
}

TEST_F(Checkpoint, ASaveInTheBackgroundHasTheValuesOfItsStart) {
  SampleState sample(100'000);
  CheckpointWriter writer(world());
  for (int step = 1; step <= 3; ++step)
    writer.start_save(folder / std::to_string(step), sample.at(step));
  sample.at(-1);
  while (!writer.poll()) std::this_thread::yield();
  for (int step = 1; step <= 3; ++step) {
    load_checkpoint(world(), folder / std::to_string(step), sample.state);
    EXPECT_TRUE(sample.is_at(step));
  }
  EXPECT_TRUE(fails_with(Kind::io, {"elsewhere"}, [&] {
    CheckpointWriter dropped(world());
    dropped.start_save(path, sample.state);
    throw Error(Kind::io, "elsewhere");
  }));
  world().barrier();
  EXPECT_FALSE(fs::exists(path));
}

TEST_F(Checkpoint, AFaultyDescriptionIsRefusedBeforeAnythingIsWritten) {
  std::array<float, 4> values{};
  const auto refuses = [&](Phrases phrases, const std::vector<ShardedTensor>& last_ranks_pieces) {
    State state;
    for (const ShardedTensor& piece : last_ranks_pieces) {
      if (rank == ranks - 1) state.add("t", piece);
    }
    return fails_with(Kind::input, phrases, [&] { save_checkpoint(world(), path, state); });
  };
  const auto piece = [&](std::int64_t size, std::int64_t offset, std::int64_t length,
                         int replica = 0) {
    return ShardedTensor{{values.data(), {length}}, {length}, {size}, {offset}, {}, {},
                         {.replica_id = replica}};
  };
  EXPECT_TRUE(refuses({"'t'", "no piece holds element [3]"}, {piece(4, 0, 3), piece(4, 3, 1, 1)}));
  EXPECT_TRUE(refuses({"2 pieces hold element [2]"}, {piece(4, 0, 3), piece(4, 2, 2)}));
  EXPECT_TRUE(refuses({"2 pieces hold element [0]"}, {piece(4, 0, 4), piece(4, 0, 4)}));
  EXPECT_TRUE(refuses({"F32 [4]", "F32 [5]"}, {piece(4, 0, 2), piece(5, 2, 2)}));
  EXPECT_TRUE(refuses({"'t'", "does not lie within [4]"}, {piece(4, 3, 2)}));
  EXPECT_TRUE(
      refuses({"has no data"}, {ShardedTensor::from_rank_offsets({ElementType::f32, {4}}, {})}));
  ShardedTensor integers = piece(4, 2, 2);
  integers.data = integers.data.as(ElementType::i32);
  EXPECT_TRUE(refuses({"F32 [4]", "I32 [4]"}, {piece(4, 0, 2), integers}));
  EXPECT_TRUE(names_in(folder.path()).empty());
}

TEST_F(Checkpoint, RanksMustAgreeOnCommonState) {
  if (ranks == 1) GTEST_SKIP() << "needs two ranks";
  SampleState sample;
  EXPECT_TRUE(fails_with(Kind::input, {"rank 1: state: 'step' is 1 here, but 0"},
                         [&] { save_checkpoint(world(), path, sample.at(rank)); }));
}

TEST_F(Checkpoint, OtherSettingsAreRefusedWithTheStateUnchanged) {
  SampleState saved;
  saved.state.require("dim", "128");
  saved.state.require("seed", "1");
  save_checkpoint(world(), path, saved.at(1));
  SampleState other;
  other.state.require("dim", "64");
  other.state.require("new", "x");
  EXPECT_TRUE(fails_with(Kind::input, {"dim was 128, and is now 64", "new was not set"},
                         [&] { load_checkpoint(world(), path, other.at(2)); }));
  EXPECT_TRUE(other.is_at(2));
}

TEST_F(Checkpoint, NeverReplacesWhatComesToItsPlaceWhileItIsWritten) {
  SampleState sample;
  CheckpointWriter writer(world());
  writer.start_save(path, sample.at(1));
  tamper([&] { fs::create_directory(path); });
  const fs::path config = folder.with_file("c/config.json", "{}");
  EXPECT_TRUE(fails_with(Kind::input, {"not a checkpoint"}, [&] { writer.wait(); }));
  EXPECT_TRUE(fails_with(Kind::input, {"not a checkpoint"},
                         [&] { writer.save(folder / "missing/../c", sample.state); }));
  EXPECT_EQ(read_file(config), "{}");
}

TEST_F(Checkpoint, DamageIsNotTakenForAValueThatDoesNotFit) {
  Dice dice(1);
  const FineGrain grain(dice);
  std::vector<std::int64_t> wide(1024, 7);
  std::vector<std::int32_t> narrow(wide.size());
  save_checkpoint(world(), path,
                  {{"w", ShardedTensor::from_rank_offsets(wide, {}, {.replica_id = rank})}});
  tamper([&] { flip_bit(file_of(ranks - 1), fs::file_size(file_of(ranks - 1)) - 1); });
  State state{{"w", ShardedTensor::from_rank_offsets(narrow, {}, {.replica_id = rank})}};
  EXPECT_TRUE(fails_with(Kind::damaged, {"fails its checksum"},
                         [&] { load_checkpoint(world(), path, state, {.allow_cast = true}); }));
}

TEST_F(Checkpoint, NeverReplacesAFolderOfOtherFiles) {
  const fs::path precious = folder.with_file("thesis.tex", "years");
  SampleState sample;
  EXPECT_TRUE(fails_with(Kind::input, {"not a checkpoint"},
                         [&] { save_checkpoint(world(), folder.path(), sample.at(1)); }));
  EXPECT_EQ(read_file(precious), "years");
  save_checkpoint(world(), path, sample.at(1));
  (void)folder.with_file("c/mine.safetensors", "mine");
  EXPECT_TRUE(fails_with(Kind::input, {"would delete 'mine.safetensors'"},
                         [&] { save_checkpoint(world(), path, sample.at(2)); }));
  EXPECT_TRUE(mentions(CheckpointReader(world(), path).verify().at(0),
                       {"mine.safetensors", "not part of"}));
  EXPECT_TRUE(fails_with(Kind::input, {"does not exist"},
                         [&] { load_checkpoint(world(), folder / "absent", sample.state); }));
}

}  // namespace
}  // namespace weft::test
