#include "weft/reshard/reshard.hpp"

#include <numeric>

#include "support/allocations.hpp"
#include "support/random_state.hpp"
#include "support/ways.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/diff.hpp"
#include "weft/comm/detail/group.hpp"
#include "weft/embedding/table.hpp"

namespace weft::test {
namespace {

/// A group of some of the first or the last ranks, or nothing on the others.
std::optional<Communicator> some_ranks(Dice& dice) {
  const int count = 1 + dice.below(world().size());
  const int place = dice.below(2) == 0 ? world().rank() : last_rank() - world().rank();
  const Communicator group = world().split(place < count ? 0 : 1, place, "some");
  return place < count ? std::optional(group) : std::nullopt;
}

TEST(ReshardingInMemory, MovesAnyShardingOnAnyRanksToAnyOther) {
  int& node = detail::group_of(world()).job->node;
  const int real_node = node;
  std::uint64_t seed = 0;
  const auto move = [&] {
    Dice dice(++seed);
    node =
        real_node + world().rank() % (1 + dice.below(4));  // so that parts also travel as messages
    Resharder resharder(world(), {.buffer_bytes = std::int64_t{150} * dice.below(4)});
    const auto senders = some_ranks(dice);
    const auto receivers = some_ranks(dice);
    State nothing;
    std::optional<RandomState> from;
    if (senders) from.emplace(seed, seed + 1000, *senders, true);
    for (const std::uint64_t sharding :
         {2000U, 2000U, 3000U}) {  // a plan is used again, and replaced
      std::optional<RandomState> to;
      if (receivers) to.emplace(seed, seed + sharding, *receivers, false);
      resharder.run(from ? from->state : nothing, to ? to->state : nothing);
      EXPECT_TRUE(!to || to->has_its_values()) << "seed " << seed;
    }
    EXPECT_TRUE(!from || from->has_its_values());
  };
  for (int repeat = 0; repeat < 4; ++repeat) {
    for_each_simd(move);
    for_each_way(move);
  }
  node = real_node;
}

TEST(ReshardingInMemory, AllocatesNoViewsWhileThePlanHolds) {
  if (!can_count_allocations()) GTEST_SKIP() << "the double needs the hook";
  const std::int64_t side = world().size();
  const std::vector<float> zeros(static_cast<std::size_t>(side));
  const State rows{
      {"m", ShardedTensor::at_offset(to_space(zeros, side), {side, side}, {world().rank(), 0})}};
  State columns{
      {"m", ShardedTensor::at_offset(to_space(zeros, 1), {side, side}, {0, world().rank()})}};
  Resharder resharder(world());
  const auto run = [&] { resharder.run(rows, columns); };
  EXPECT_GT(views_allocated_by(run), 0);
  EXPECT_EQ(views_allocated_by(run), 0);
}

TEST(ReshardingInMemory, MovesATableToAnotherMeshAndToPlainColumns) {
  const std::int64_t usual_slab = std::exchange(detail::slab_bytes(), 100);
  const SharedFolder folder;
  const Communicator alone = world().split(world().rank(), 0, "alone");
  Table sharded(world(), {.rows = 37, .dim = 5, .seed = 1}, Adam());
  sharded.update(sharded.plan(to_space(std::vector{3})), to_space(std::vector(5, 1.0F), 5));
  Table replicated(alone, {.rows = 37, .dim = 5, .replicas = world(), .seed = 2}, Adam());
  const State from{{"table", sharded}};
  State to{{"table", replicated}};
  reshard(world(), from, to, {.buffer_bytes = 64});
  save_checkpoint(world(), folder / "from", from);
  save_checkpoint(world(), folder / "to", to);
  EXPECT_TRUE(diff_checkpoints(world(), folder / "from", folder / "to").empty());

  std::vector<float> column(37);
  State plain{{"table.weight",
               ShardedTensor::at_offset({column.data(), {37, 1}}, {37, 5}, {0, world().rank()})}};
  reshard(world(), from, plain);
  const std::vector<float> all = to_host(replicated.local_weights());
  for (std::size_t row = 0; row < column.size(); ++row)
    EXPECT_EQ(column[row], all[row * 5 + static_cast<std::size_t>(world().rank())]);
  detail::slab_bytes() = usual_slab;
}

TEST(ReshardingInMemory, CarriesCommonValuesObjectsAndFactoriesEveryTime) {
  const int rank = world().rank();
  const int ranks = world().size();
  std::int64_t step = 0;
  double loss = 0.5;
  std::string note;
  std::vector<int> values(2);
  State from{{"note", ShardedObject::of(note, {ranks}, {rank})},
             {"pair", ShardedTensor::at_offset(values, {2}, {0}, {.replica_id = rank})}};
  if (rank == last_rank()) from.add("run", State{{"step", step}, {"loss", loss}});

  int new_step = 0;
  float new_loss = 0;
  std::string new_note;
  std::vector<int> reversed(2);
  const Factory reversing{reversed,
                          [](const std::string& key, const Factory&) {
                            return std::vector<Factory::Part>{
                                {key, ShardedTensor::at_offset(Vector<int>("part", 2), {2}, {0})}};
                          },
                          [&](const std::vector<Factory::Part>& parts, const Factory&) {
                            const std::vector<int> part =
                                to_host(static_cast<int*>(parts[0].tensor.data.pointer), 2);
                            std::reverse_copy(part.begin(), part.end(), reversed.begin());
                          }};
  State to{{"run.step", new_step},
           {"run.loss", new_loss},
           {"note", ShardedObject::of(new_note, {ranks}, {(rank + 1) % ranks})},
           {"pair", reversing}};
  Resharder resharder(world());
  for (const int length : {3, 0, 40}) {
    step = length;
    note.assign(static_cast<std::size_t>(length), static_cast<char>('a' + rank));
    std::iota(values.begin(), values.end(), length);
    resharder.run(from, to);
    EXPECT_TRUE(new_step == step && new_loss == 0.5F);
    EXPECT_EQ(new_note, std::string(note.size(), static_cast<char>('a' + (rank + 1) % ranks)));
    EXPECT_EQ(reversed, (std::vector{length + 1, length}));
  }
}

TEST(ReshardingInMemory, RefusesWhatDoesNotMatchAndChangesNothing) {
  std::vector<float> source{1, 2, 3, 4};
  std::vector<float> target(4);
  std::vector<double> wider(4);
  const auto whole = [](const TensorData& data) {
    return ShardedTensor::at_offset(data, data.shape, {0}, {.replica_id = world().rank()});
  };
  const State from{
      {"a", whole(source)},
      {"b", whole(source)},
      {"part", ShardedTensor::at_offset(source, {8}, {0}, {.replica_id = world().rank()})}};
  // Only the last rank's target has the fault.
  const auto refuses = [&](Phrases phrases, const State& fault) {
    State to = world().rank() == last_rank() ? fault : State();
    to.add("a", whole(target));
    return fails_with(Kind::input, phrases, [&] { reshard(world(), from, to); }) &&
           target == std::vector<float>(4);
  };
  int number = 0;
  State demanding;
  demanding.require("seed", "1");
  EXPECT_TRUE(refuses({"no rank has 'c'"}, {{"c", whole(wider)}}));
  EXPECT_TRUE(refuses({"'b' is F32 [4] in the source, but F64 [4]"}, {{"b", whole(wider)}}));
  EXPECT_TRUE(refuses({"'part'", "no piece holds element [4]"},
                      {{"part", ShardedTensor::at_offset(target, {8}, {4})}}));
  EXPECT_TRUE(
      refuses({"lies in the memory of"},
              {{"b", ShardedTensor::at_offset(TensorData(source).slice(0, 0, 2), {4}, {2})}}));
  EXPECT_TRUE(refuses({"no value of 'step'"}, {{"step", number}}));
  EXPECT_TRUE(refuses({"'seed' is not set in the source"}, demanding));
  EXPECT_TRUE(refuses({"const"}, {{"b", whole({static_cast<const float*>(target.data()), {4}})}}));
}

TEST(ReshardingInMemory, LetsATargetGrowAroundItsSource) {
  const int rank = world().rank();
  std::vector<int> values(static_cast<std::size_t>(world().size()), -1);
  values[static_cast<std::size_t>(rank)] = rank;
  const Shape shape{world().size()};
  const State from{
      {"v", ShardedTensor::at_offset(TensorData(values).slice(0, rank, 1), shape, {rank})}};
  State to{{"v", ShardedTensor::at_offset(values, shape, {0})}};
  reshard(world(), from, to);
  for (int expected = 0; const int value : values) EXPECT_EQ(value, expected++);
}

}  // namespace
}  // namespace weft::test
