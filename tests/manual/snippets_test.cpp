// The C++ that the manual quotes and that no example has.

#include <weft/checkpoint/checkpoint.hpp>
#include <weft/checkpoint/reader.hpp>
#include <weft/checkpoint/series.hpp>
#include <weft/core/messages.hpp>
#include <weft/dense/gradient_sum.hpp>
#include <weft/mesh/mesh.hpp>
#include <weft/reshard/reshard.hpp>

#include "support/ranks.hpp"
#include "support/views.hpp"

namespace weft::test {
namespace {

TEST(Manual, AFactoryKeepsGateAndUpRowsApart) {
  const SharedFolder folder;
  const int tp_rank = world().rank();
  const std::int64_t tp_size = world().size();
  std::vector<std::int64_t> weight{tp_rank, tp_size + tp_rank};
  const weft::Factory gated{
      weight, [=](const std::string& key, const weft::Factory& self) {
        const std::int64_t half = self.data.shape[0] / 2;
        std::vector<weft::Factory::Part> parts;
        for (const int side : {0, 1}) {
          parts.push_back(
              {key, weft::ShardedTensor::from_rank_offsets(
                        self.data.slice(0, side * half, half),
                        {{0, side * tp_size + tp_rank, 2 * tp_size}}, {self.replica_id})});
        }
        return parts;
      }};
  save_checkpoint(world(), folder / "saved", {{"weight", gated}});

  std::vector<std::int64_t> whole(2 * tp_size);
  State state{
      {"weight", ShardedTensor::at_offset(whole, {2 * tp_size}, {0}, {.replica_id = tp_rank})}};
  load_checkpoint(world(), folder / "saved", state);
  for (std::int64_t row = 0; row < 2 * tp_size; ++row) EXPECT_EQ(whole[row], row);
}

TEST(Manual, RowsBecomeColumns) {
  const Mesh mesh(runtime(), {{"x", rest}});
  const Shape shape{world().size(), world().size()};
  const auto by_rows = to_space(std::vector<int>(world().size(), world().rank()), world().size());
  const Matrix<int> by_columns("by_columns", world().size(), 1);

  using weft::ShardedTensor;
  const weft::State rows{{"a", ShardedTensor::on_mesh(by_rows, shape, mesh, {{"x", 0}})}};
  weft::State columns{{"a", ShardedTensor::on_mesh(by_columns, shape, mesh, {{"x", 1}})}};
  weft::reshard(mesh.all(), rows, columns);
  EXPECT_EQ(to_host(by_columns).back(), world().size() - 1);
}

TEST(Manual, ASeriesSavesInTheBackgroundToALocalTier) {
  const SharedFolder root;
  const fs::path folder = root / "run";
  const fs::path local_dir = root / "local";
  std::int64_t step = 0;
  const std::int64_t steps = 1000;
  State state{{"step", step}};
  const auto train = [](std::int64_t) {};
  {
    weft::Checkpoints checkpoints(
        world(), folder, {.local_dir = local_dir, .flush_every = 100, .incremental = true});
    while (step < steps) {
      train(step++);
      if (step % 500 == 0) checkpoints.start_save(step, state);
      checkpoints.poll();  // lets the save finish, and throws its error
    }
    checkpoints.wait();
  }
  EXPECT_EQ(Checkpoints(world(), folder).restore_latest(state), steps);
}

TEST(Manual, AGradientSumAddsAllMicrobatches) {
  const Communicator& ranks = world();
  const std::vector<std::int64_t> sizes{1, 1};
  const Vector<float> one = to_space(std::vector{1.0F});
  const auto gradient_of = [&](std::int64_t, std::size_t) { return TensorData(one); };

  weft::GradientSum sum(ranks, sizes, {.microbatches = 48});
  for (const std::int64_t microbatch : sum.microbatches()) {
    for (std::size_t tensor = sizes.size(); tensor-- > 0;)
      sum.add(microbatch, tensor, gradient_of(microbatch, tensor));
  }
  const auto totals = sum.all_reduce();  // or reduce_scatter(), for this rank's parts
  EXPECT_EQ(to_host(totals[1])[0], 48);
}

TEST(Manual, ASinkTakesTheWarnings) {
  std::string logged;
  const auto my_log = [&](std::string_view text) { logged += text; };
  weft::set_message_sink([&](const weft::Message& message) {
    if (message.kind != weft::Message::Kind::progress) my_log(message.text);
  });
  send_message({Message::Kind::progress, "half"});
  send_message({Message::Kind::warning, "odd"});
  set_message_sink({});
  EXPECT_EQ(logged, "odd");
}

}  // namespace
}  // namespace weft::test
