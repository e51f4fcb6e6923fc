#include <weft/checkpoint/checkpoint.hpp>
#include <weft/checkpoint/convert.hpp>
#include <weft/checkpoint/diff.hpp>
#include <weft/checkpoint/python_value.hpp>
#include <weft/checkpoint/series.hpp>

#include "support/ranks.hpp"

namespace weft::test {
namespace {

struct Counter {
  std::int64_t count = 3;
  void describe(State& state, const std::string& name) { state.add(name + ".count", count); }
};
static_assert(Describable<Counter>);

TEST(ReleasedState, Descriptions) {
  std::vector<float> values(4);
  const TensorData data(values.data(), Shape{2, 2});
  EXPECT_TRUE(data.type == ElementType::f32 && data.pointer == values.data() &&
              data.strides.empty());
  EXPECT_FALSE(data.is_on_device || data.is_read_only || data.owner);
  EXPECT_EQ(data.as(ElementType::i32).slice(0, 1, 1).shape, (Shape{1, 2}));
  EXPECT_EQ(TensorData(ElementType::u8, {4}).shape, TensorData(values).shape);

  const ShardOptions options{
      .replica_id = ReplicaId{0, 1}, .prepended_axes = 1, .allow_shape_mismatch = true};
  const ShardedTensor block = ShardedTensor::from_rank_offsets(
      data, {RankOffset{.axis = 0, .index = 1, .count = 3}}, options);
  block.validate();
  EXPECT_EQ(block.global_shape, (Shape{3, 2, 2}));
  EXPECT_EQ(block.global_offset, (Shape{1, 0, 0}));
  EXPECT_EQ(block.axis_fragmentations, (Shape{3, 1, 1}));
  EXPECT_EQ(block.local_shape, block.data.shape);
  EXPECT_FALSE(is_main_replica(block.options.replica_id) || options.replica_id.parts.empty());
  const FlatRange range{.begin = 1, .end = 5};
  EXPECT_EQ(ShardedTensor::from_rank_offsets_flat(values, {3, 2}, {}, range).flat_range, range);
  EXPECT_EQ(ShardedTensor::from_rank_offsets(data, {}).narrow(0, 0, 1).size(), 1);
  EXPECT_EQ(ShardedTensor::at_offset(data, {5, 2}, {3, 0}).global_offset, (Shape{3, 0}));

  const Mesh mesh(runtime(), {{"dp", rest}, {"tp", 1}});
  const std::vector splits{Split{.mesh_axis = "tp", .tensor_axis = 0}};
  EXPECT_EQ(box_on_mesh({2, 2}, mesh, splits), (Box{.offset = {0, 0}, .shape = {2, 2}}));
  EXPECT_EQ(ShardedTensor::on_mesh(data, {2, 2}, mesh, splits).local_shape, data.shape);
}

class ReleasedCheckpoints : public ::testing::Test {
 protected:
  ReleasedCheckpoints() {
    const Factory factory{
        .data = values,
        .build =
            [](const std::string& key, const Factory& self) {
              return std::vector{Factory::Part{
                  .key = key,
                  .tensor = ShardedTensor::from_rank_offsets(self.data, {}, {self.replica_id})}};
            },
        .merge = [](const std::vector<Factory::Part>& /*parts*/, const Factory& /*self*/) {},
        .replica_id = world().rank(),
        .flat_range = std::nullopt};
    state.add("weight", factory);
    state.add("text", ShardedObject::of(text, {1}, {0}, world().rank()));
    state.add("own", ShardedObject{.global_shape = {},
                                   .global_offset = {},
                                   .save = [] { return "bytes"; },
                                   .load = [](std::string_view /*bytes*/) {},
                                   .replica_id = world().rank()});
    state.add("nested", State{State::Part("counter", counter), {"scratch", text}});
    state.set_non_persistent("nested.scratch");
    state.require("setting", "value");
  }

  const SharedFolder folder;
  std::vector<float> values{1, 2};
  std::string text = "text";
  Counter counter;
  State state;
};

TEST_F(ReleasedCheckpoints, SaveInspectAndLoad) {
  save_checkpoint(world(), folder / "a", state);
  CheckpointWriter writer(world());
  writer.save(folder / "b", state);
  values[1] = 5;
  writer.start_save(folder / "b", state);
  if (!writer.poll()) writer.wait();
  const Difference difference =
      diff_checkpoints(world(), folder / "a", folder / "b", DiffOptions{.show_progress = false})
          .at(0);
  EXPECT_TRUE(difference.key == "weight" && !difference.how.empty() && difference.was_compared);

  const CheckpointReader reader(world(), folder / "a");
  EXPECT_TRUE(is_checkpoint(folder / "a") &&
              reader.verify(VerifyOptions{.show_progress = false}).empty());
  const CheckpointInfo info = reader.info();
  EXPECT_TRUE(info.format == CheckpointFormat::weft && info.version >= 1 && info.has_checksums);
  EXPECT_TRUE(info.ranks == world().size() && info.files > 0 && info.left_out.empty());
  EXPECT_EQ(info.common.at("nested.counter.count"), CommonValue(std::int64_t{3}));
  EXPECT_EQ(info.settings.at("setting"), "value");
  const TensorInfo& weight = info.tensors.back();
  EXPECT_TRUE(weight.key == "weight" && weight.type == ElementType::f32 && !weight.is_object);
  EXPECT_TRUE(weight.shape == Shape{2} && weight.pieces == 1 && weight.bytes == 8);

  const LoadReport report = reader.load(state, LoadOptions{.not_in_checkpoint = Strictness::warn,
                                                           .not_requested = Strictness::error,
                                                           .allow_cast = true,
                                                           .share_reads = false});
  EXPECT_EQ(values[1], 2);
  EXPECT_TRUE(report.not_in_checkpoint.empty() && report.not_requested.empty() &&
              report.on_another_grid.empty() && report.bytes_read > 0 && report.files_opened > 0);
  load_checkpoint(world(), folder / "b", state, {.not_requested = Strictness::ignore});
  EXPECT_EQ(values[1], 5);
}

TEST_F(ReleasedCheckpoints, ASeries) {
  Checkpoints series(
      world(), folder.path(),
      CheckpointsOptions{
          .keep_last = 1, .keep_every = 2, .lock_patience = std::chrono::seconds(1)});
  series.save(2, state);
  EXPECT_NO_THROW(series.check_lock());
  series.start_save(3, state);
  if (!series.poll()) series.wait();
  EXPECT_EQ(series.steps(), (std::vector<std::int64_t>{2, 3}));
  EXPECT_EQ(series.restore_latest(state, {}), 3);
  EXPECT_TRUE(series.report().not_requested.empty() && is_checkpoint(series.path_of(2)));
  EXPECT_FALSE(Checkpoints(Mesh(runtime(), {{"all"}}), folder / "other").restore_latest(state));
}

TEST_F(ReleasedCheckpoints, TiersAndIncrements) {
  Checkpoints series(
      world(), folder / "series",
      CheckpointsOptions{
          .local_dir = folder / "local", .flush_every = 5, .parity = true, .incremental = true});
  for (const int step : {1, 2}) series.save(step, state);
  EXPECT_TRUE(series.steps().empty());
  EXPECT_EQ(series.flush(), std::optional<std::int64_t>(2));
  const std::vector<fs::path> links = CheckpointReader(world(), series.path_of(2)).earlier_links();
  EXPECT_EQ(links.at(0).filename(), "step-1");
}

TEST_F(ReleasedCheckpoints, Converting) {
  save_checkpoint(world(), folder / "a", state);
  const ConvertOptions options{.to = CheckpointFormat::hf,
                               .include = {"weight", "nested.*", "own"},
                               .exclude = {"own"},
                               .rename = {ConvertOptions::Rename{.from = "weight", .to = "w"}},
                               .cast = ElementType::bf16,
                               .no_cast = {"weight"},
                               .max_shard_bytes = 1 << 20,
                               .overwrite = true,
                               .show_progress = false,
                               .should_stop = [] { return false; }};
  const ConvertReport report = convert_checkpoint(world(), folder / "a", folder / "b", options);
  EXPECT_TRUE(report.from == CheckpointFormat::weft && report.tensors == 1 && report.values > 0);
  EXPECT_EQ(report.objects, 0);
  EXPECT_TRUE(report.bytes == 8 && report.copied_files.empty() && report.left_out.empty());
  EXPECT_EQ(name_of(CheckpointFormat::dcp), "dcp");
  EXPECT_NE(name_of(CheckpointFormat::megatron), name_of(CheckpointFormat::torch));
  EXPECT_THROW(python_value_as_json("no pickle"), Error);
}

TEST_F(ReleasedCheckpoints, RecordsAndStatesThatFollowTheCheckpoint) {
  State saved{{"counter", counter}};
  saved.record("counter", "thread count", "1");
  Checkpoints series(world(), folder / "series");
  series.save(7, saved);
  counter.count = 0;
  const auto describe = [&](const CheckpointInfo& info) {
    EXPECT_EQ(info.settings.at("counter.recorded.thread_count"), "1");
    return State{{info.common.begin()->first, counter.count}};
  };
  EXPECT_EQ(series.restore_latest(describe, LoadOptions()), 7);
  EXPECT_EQ(counter.count, 3);
}

}  // namespace
}  // namespace weft::test
