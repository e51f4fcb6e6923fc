// Objects, common state, nesting, factories and strictness.

#include <bit>
#include <cmath>

#include "checkpoint/sample_state.hpp"
#include "support/messages.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/diff.hpp"

namespace weft::test {
namespace {

using Keys = std::vector<std::string>;
using Floats = std::vector<float>;
using Parts = std::vector<Factory::Part>;

class States : public ::testing::Test {
 protected:
  /// Replicated on all ranks.
  template <class T>
  static ShardedTensor whole(std::vector<T>& values, bool may_resize = false) {
    return ShardedTensor::from_rank_offsets(
        values, {}, {.replica_id = world().rank(), .allow_shape_mismatch = may_resize});
  }

  void save(const State& state) const { save_checkpoint(world(), path, state); }
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  LoadReport load(State state, const LoadOptions& options = {}) const {
    return load_checkpoint(world(), path, state, options);
  }

  void expect_refusal(Phrases phrases, const State& state, const LoadOptions& options = {}) const {
    EXPECT_TRUE(fails_with(Kind::input, phrases, [&] { load(state, options); }));
  }

  const SharedFolder folder;
  const fs::path path = folder / "c";
  const int rank = world().rank();
  const int ranks = world().size();
};

TEST_F(States, CommonValuesComeBackExactly) {
  struct Values {
    int step = 0;
    std::uint64_t seed = 0;
    double loss = 0;
    double best = 0;
    float rate = 0;
    bool is_warm = false;
    std::string name;

    State state() {
      return {{"step", step}, {"seed", seed},    {"loss", loss}, {"best", best},
              {"rate", rate}, {"warm", is_warm}, {"name", name}};
    }
    bool operator==(const Values&) const = default;
  };
  Values saved{-300, UINT64_MAX, 1.0, -HUGE_VAL, 0.1F, true, std::string("\"r\u00e9\\\n\0", 7)};
  save(saved.state());
  Values loaded;
  load(loaded.state());
  EXPECT_EQ(loaded, saved);

  std::int8_t small = 0;
  expect_refusal({"'step' is -300", "cannot hold"}, {{"step", small}});
  expect_refusal({"'loss' is 1.0"}, {{"loss", loaded.step}});
  for (const double loss : {1e300, -0.0, 5e-324, 0.1 + 0.2}) {
    saved.loss = loss;
    save(saved.state());
    load(loaded.state());
    EXPECT_EQ(std::bit_cast<std::uint64_t>(loaded.loss), std::bit_cast<std::uint64_t>(loss));
    if (loss > 1) expect_refusal({"'loss' is 1e+300", "cannot hold"}, {{"loss", loaded.rate}});
  }
  saved.name = "\xFF";
  EXPECT_TRUE(fails_with(Kind::input, {"'name' is not UTF-8", "ShardedObject"},
                         [&] { save(saved.state()); }));
}

TEST_F(States, NestAndLeaveOutWhatIsNonPersistent) {
  Floats weights{1, 2};
  Floats cache{3};
  int step = 4;
  const State layer{{"weight", whole(weights)}, {"cache", whole(cache)}};
  State all{{"model", State{{"0", layer}}}, {"model_step", step}};
  all.set_non_persistent("model.0.cache");
  save(all);
  const CheckpointInfo info = CheckpointReader(world(), path).info();
  ASSERT_EQ(info.tensors.size(), 1);
  EXPECT_EQ(info.tensors[0].key, "model.0.weight");

  weights[0] = cache[0] = 9;
  step = 9;
  all.set_non_persistent("model");
  load(all, {.not_requested = Strictness::error});
  EXPECT_EQ((Floats{weights[0], cache[0], static_cast<float>(step)}), (Floats{9, 9, 4}));
}

TEST_F(States, ObjectsLoadOnTheirGridAndAreReportedOnAnother) {
  std::string text(static_cast<std::size_t>(rank) * 300'000, '\xFF');
  std::array<int, 2> seed{100 + rank, 7};
  const auto state_on = [&](const Shape& grid, const Shape& cell) {
    return State{{"text", ShardedObject::of(text, {ranks}, {rank})},
                 {"rng", ShardedObject::of(seed, grid, cell)}};
  };
  CheckpointWriter writer(world());
  writer.save(path, state_on({1, ranks}, {0, rank}));
  text += "the plan is kept, but not the sizes";
  writer.save(path, state_on({1, ranks}, {0, rank}));
  const std::string saved = std::exchange(text, "");
  seed = {};
  load(state_on({1, ranks}, {0, 0}));
  EXPECT_EQ(text, saved);
  EXPECT_EQ(seed, (std::array{100, 7}));

  seed = {};
  expect_refusal({"'rng' was saved on the grid [1, ", "now on [9]"}, state_on({9}, {rank}));
  const MessageLog messages;
  const LoadReport report = load(state_on({9}, {rank}), {.not_in_checkpoint = Strictness::ignore});
  EXPECT_TRUE(mentions(world().broadcast(messages.text_of(Message::Kind::warning)),
                       {"'rng' is not loaded"}));
  EXPECT_EQ(report.on_another_grid, Keys{"rng"});
  EXPECT_EQ(seed, (std::array{0, 0}));
  expect_refusal({"'rng'", "8 bytes, not 4"},
                 {{"rng", ShardedObject::of(seed[0], {1, ranks}, {0, 0})}});
  EXPECT_TRUE(
      fails_with(Kind::input, {"'rng'", "no piece holds"}, [&] { save(state_on({9}, {rank})); }));
}

TEST_F(States, AFactoryBuildsAndMergesAsInMegatronsTest) {
  std::vector<int> level1{0, 1, 2};
  std::vector<int> first;
  std::vector<int> second;
  const auto build = [&](const std::string& key, const Factory& self) {
    EXPECT_EQ(self.flat_range, std::nullopt);
    first = second = level1;
    for (std::size_t at = 0; at < 3; ++at) second[at] = 1 + ++first[at];
    return Parts{{key + "part1", whole(first)}, {key + "part2", whole(second)}};
  };
  const auto merge = [](const Parts& parts, const Factory& self) {
    std::copy_n(static_cast<const int*>(parts[1].tensor.data.pointer), 3,
                static_cast<int*>(self.data.pointer));
  };
  const State state{{"a", Factory{level1, build, merge}}};
  save(state);
  std::vector<int> part1(3);
  std::vector<int> part2(3);
  load({{"apart1", whole(part1)}, {"apart2", whole(part2)}});
  EXPECT_EQ(part1, (std::vector{1, 2, 3}));
  EXPECT_EQ(part2, (std::vector{2, 3, 4}));
  std::ranges::fill(level1, 50);
  load(state);
  EXPECT_EQ(level1, (std::vector{2, 3, 4}));
  load({{"absent", Factory{level1, build, merge}}}, {.not_in_checkpoint = Strictness::ignore});
  EXPECT_EQ(level1, (std::vector{2, 3, 4})) << "nothing was loaded, so nothing is merged";
}

TEST_F(States, AMergeSeesTheCommonStateThatWasLoaded) {
  std::vector<int> values{1, 2};
  int scale = 3;
  int seen = 0;
  const auto build = [&](const std::string& key, const Factory&) {
    return Parts{{key, whole(values)}};
  };
  const State state{
      {"a", Factory{values, build, [&](const Parts&, const Factory&) { seen = scale; }}},
      {"scale", scale}};
  save(state);
  scale = 0;
  load(state);
  EXPECT_EQ(seen, 3);
}

/// Tensor-parallel rank `index` of `count` holds its gate rows above its up rows, while the global
/// tensor has all gate rows first. The second range is the optimizer's, cut at an odd place.
class SwiGlu {
 public:
  static constexpr std::int64_t half = 12;
  static constexpr std::int64_t width = 2;

  explicit SwiGlu(const Communicator& tp) : rows_(half / tp.size()) {
    for (const std::int64_t part : {tp.rank(), tp.size() + tp.rank()}) {
      for (std::int64_t at = 0; at < rows_ * width; ++at)
        expected.push_back(static_cast<float>(part * rows_ * width + at));
    }
    weight.resize(expected.size());
    moment = weight;
    Factory factory{
        {weight.data(), {2 * rows_, width}},
        [this, index = tp.rank(), count = tp.size()](const std::string& key, const Factory& self) {
          const Shape block{2 * rows_, width};
          const ShardedTensor both =
              self.flat_range ? ShardedTensor::from_rank_offsets_flat(
                                    self.data, block, {{0, index, count}}, *self.flat_range)
                              : ShardedTensor::from_rank_offsets(self.data, {{0, index, count}});
          Parts parts;
          for (const int side : {0, 1}) {
            for (ShardedTensor& part : both.narrow(0, side * rows_, rows_)) {
              part.global_shape[0] = 2 * half;
              part.global_offset[0] += side * half;
              parts.push_back({key, part});
            }
          }
          return parts;
        }};
    state.add("weight", factory);
    for (const FlatRange range : {FlatRange{0, 5}, FlatRange{5, std::ssize(moment)}}) {
      factory.data = TensorData(moment).slice(0, range.begin, range.end - range.begin);
      factory.flat_range = range;
      state.add("moment", factory);
    }
  }

  Floats expected;
  Floats weight;
  Floats moment;
  State state;

 private:
  std::int64_t rows_;
};

TEST_F(States, SwiGluKeepsGateAndUpApartOnAnyTensorParallelSize) {
  for (int saving = 1; saving <= ranks; ++saving) {
    on_first_ranks(saving, [&](const Communicator& tp) {
      SwiGlu layer(tp);
      std::ranges::copy(layer.expected, layer.weight.begin());
      std::ranges::copy(layer.expected, layer.moment.begin());
      save_checkpoint(tp, path, layer.state);
    });
    on_first_ranks(saving % ranks + 1, [&](const Communicator& tp) {
      SwiGlu layer(tp);
      load_checkpoint(tp, path, layer.state);
      EXPECT_EQ(layer.weight, layer.expected);
      EXPECT_EQ(layer.moment, layer.expected);
    });
  }
}

TEST_F(States, StrictnessNamesKeysThatOnlyOneSideHas) {
  Floats both{1};
  Floats other{2};
  int count = 3;
  save({{"both", whole(both)}, {"old", whole(other)}, {"old_count", count}});
  both[0] = other[0] = 0;
  State state{{"both", whole(both)}};
  if (rank == ranks - 1) state.add("new", State{{"tensor", whole(other)}, {"count", count}});
  expect_refusal({"'new.count', 'new.tensor' are not in the checkpoint"}, state);
  expect_refusal({"'old', 'old_count' are in the checkpoint", "not requested"}, state,
                 {Strictness::ignore, Strictness::error});
  EXPECT_EQ(both[0], 0);

  for (const Strictness strictness : {Strictness::ignore, Strictness::warn}) {
    const MessageLog messages;
    const LoadReport report = load(state, {strictness, strictness});
    const std::string log = world().broadcast(messages.text_of(Message::Kind::warning));
    EXPECT_EQ(bool(mentions(log, {"not in the checkpoint", "not requested"})),
              strictness == Strictness::warn);
    EXPECT_EQ(report.not_in_checkpoint, (Keys{"new.count", "new.tensor"}));
    EXPECT_EQ(report.not_requested, (Keys{"old", "old_count"}));
  }
  EXPECT_EQ((Floats{both[0], other[0]}), (Floats{1, 0}));
}

TEST_F(States, CastOnlyWhenAskedAndWhenValuesFit) {
  Floats floats{1.00390625F, 3.01F};
  std::vector<std::int64_t> counts{-5, 300};
  save({{"x", whole(floats)}, {"n", whole(counts)}});
  std::vector<BFloat16> narrow(2);
  std::vector<std::int16_t> shorts(2);
  const State state{{"x", whole(narrow)}, {"n", whole(shorts)}};
  expect_refusal({"F32 [2]", "BF16 [2]", "`allow_cast`"}, state);
  load(state, {.allow_cast = true});
  EXPECT_EQ((Floats{static_cast<float>(narrow[0]), static_cast<float>(narrow[1])}),
            (Floats{1, 3.015625F}));
  EXPECT_EQ(shorts, (std::vector<std::int16_t>{-5, 300}));
  expect_refusal({"F32 [2]", "I16 [2]"}, {{"x", whole(shorts)}}, {.allow_cast = true});
  std::vector<std::int8_t> bytes(2);
  EXPECT_TRUE(fails_with(Kind::numeric, {"'n' does not fit in I8"}, [&] {
    load({{"n", whole(bytes)}}, {.allow_cast = true});
  }));
}

TEST_F(States, AShapeMismatchPadsWithZerosOrTruncatesIfItIsAllowed) {
  Floats saved{1, 2, 3};
  save({{"v", whole(saved)}});
  Floats longer(5, 9);
  expect_refusal({"F32 [3]", "F32 [5]", "allow_shape_mismatch", "pads"}, {{"v", whole(longer)}});
  Floats cut(2);
  expect_refusal({"allow_shape_mismatch", "lose those values"}, {{"v", whole(cut)}});
  EXPECT_EQ(longer, Floats(5, 9));
  Floats shorter(2, 9);
  load({{"v", whole(longer, true)}, {"v", whole(shorter, true)}});
  EXPECT_EQ(longer, (Floats{1, 2, 3, 0, 0}));
  EXPECT_EQ(shorter, (Floats{1, 2}));
  expect_refusal({"'v'", "const"},
                 {{"v", ShardedTensor::from_rank_offsets({std::as_const(saved).data(), {3}}, {})}});
}

TEST_F(States, DiffSaysHowCheckpointsDiffer) {
  Floats values(100);
  Floats extra(1);
  int step = 1;
  std::string note = "a";
  const State state{
      {"v", whole(values)}, {"step", step}, {"note", ShardedObject::of(note, {ranks}, {rank})}};
  save({{"s", state}, {"gone", whole(extra)}, {"grown", whole(extra)}});
  values[40] = -0.0F;
  values[99] = 0.5F;
  step = 2;  // NOLINT(clang-analyzer-deadcode.DeadStores): the state points at it
  if (rank == ranks - 1) note = "ab";
  save_checkpoint(world(), folder / "d", {{"s", state}, {"grown", whole(values)}});

  Dice dice(1);
  const FineGrain grain(dice);
  Keys lines;
  for (const Difference& difference : diff_checkpoints(world(), path, folder / "d"))
    lines.push_back(std::string(difference.key).append(": ").append(difference.how));
  EXPECT_EQ(lines, (Keys{"gone: only in the first", "grown: F32 [1] against F32 [100]",
                         "s.note: 1 of " + std::to_string(ranks) + " objects differ, first at [" +
                             std::to_string(ranks - 1) + "]",
                         "s.step: 1 against 2",
                         "s.v: 2 of 100 elements differ, first at [40], by up to 0.5"}));
}

}  // namespace
}  // namespace weft::test
