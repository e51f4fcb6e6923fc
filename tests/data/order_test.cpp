#include <algorithm>
#include <future>
#include <numeric>
#include <set>

#include "support/checks.hpp"
#include "support/tokens.hpp"
#include "weft/data/detail/order/block_order.hpp"
#include "weft/data/detail/order/mixer.hpp"
#include "weft/data/detail/reading/prefetcher.hpp"

namespace weft::test {
namespace {

std::int64_t block_at(const detail::BlockOrder& order, const Random& random, std::int64_t index) {
  detail::Shuffled block = order.choose_block(random, index);
  detail::permute({&block, 1});
  detail::Shuffled run = order.choose_run(random, index, block.index);
  detail::permute({&run, 1});
  return order.join(random, block.index, run.index);
}

TEST(BlockOrder, IsAPermutationForEverySizeAndRun) {
  for (const std::int64_t size : {1, 2, 3, 4, 5, 17, 1000, 4095, 4096, 4097, 65'536, 65'537}) {
    for (const std::int64_t run : {0, 2, 7, 32}) {
      const detail::BlockOrder order(size, run);
      Ids blocks = counting(size);
      std::int64_t fixed_points = 0;
      for (std::int64_t& block : blocks) {
        const std::int64_t index = block;
        block = block_at(order, Random(3), index);
        fixed_points += block == index ? 1 : 0;
      }
      std::ranges::sort(blocks);
      EXPECT_TRUE(blocks == counting(size)) << size << " in runs of " << run;
      EXPECT_LE(fixed_points, 6);
    }
  }
}

TEST(BlockOrder, AWindowReadsWholeRunsAndARankItsOwn) {
  constexpr std::int64_t run = 16;
  constexpr std::int64_t size = std::int64_t{1} << 45U;
  const detail::BlockOrder order(size, run);
  const auto stretches_of = [&](std::int64_t first, int ranks) {
    std::set<std::int64_t> blocks;
    for (std::int64_t index = 0; index < 1024 * run; ++index) {
      if (index % 256 < 256 / ranks) blocks.insert(block_at(order, Random(1), first + index));
    }
    EXPECT_GT(*blocks.rbegin() - *blocks.begin(), size / 2) << "they come from all over the data";
    return std::ranges::count_if(blocks, [&](auto block) { return !blocks.contains(block - 1); });
  };
  EXPECT_EQ(stretches_of(0, 1), 1024);
  EXPECT_EQ(stretches_of(size / 2, 8), 1024 / 8);
}

TEST(Mixer, HoldsProportionsAtEveryLength) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    Dice dice(seed);
    std::vector<double> weights(1 + dice.below(8U));
    for (double& weight : weights) weight = dice.below(4) * 0.37 * dice.below(50);
    weights[dice.below(weights.size())] = 1;
    const double total = std::reduce(weights.begin(), weights.end());
    const detail::Mixer mixer(weights);
    Ids counts(weights.size());
    for (std::int64_t sample = 0; sample < 1000; ++sample) {
      const auto [source, number] = mixer.draw(sample);
      ASSERT_GT(weights[source], 0);
      ASSERT_EQ(number, counts[source]++);
      for (std::size_t any = 0; any < counts.size(); ++any) {
        ASSERT_NEAR(static_cast<double>(counts[any]),
                    static_cast<double>(sample + 1) * weights[any] / total, 1.501);
      }
    }
    const auto [source, number] = mixer.draw(std::int64_t{1} << 62U);
    EXPECT_NEAR(static_cast<double>(number) / 0x1p62, weights[source] / total, 1e-9);
  }
}

TEST(Samples, WithAnOverlapEveryTokenIsATargetOnce) {
  const TemporaryFolder folder;
  Samples samples(tokens_in(folder / "a", counting(41)), {.block_size = 5, .overlap = 1});
  ASSERT_EQ(samples.epoch_size(), 10);
  Ids rows(50);
  samples.read(10, rows);
  Ids targets;
  for (auto row = rows.begin(); row != rows.end(); row += 5) {
    EXPECT_EQ(Ids(row, row + 5), counting(5, *row));
    targets.insert(targets.end(), row + 1, row + 5);
  }
  std::ranges::sort(targets);
  EXPECT_EQ(targets, counting(40, 1));
}

TEST(Samples, EachSourceOfAMixHasItsOwnEpochs) {
  const TemporaryFolder folder;
  const Tokens small = tokens_in(folder / "a", counting(10));
  Samples samples(
      {{small, 3}, {small.slice(0, 0), 0}, {tokens_in(folder / "b", counting(20, 100)), 1}},
      {.block_size = 1});
  EXPECT_EQ(samples.epoch_size(), 30);
  Ids rows(80);
  samples.read(0, rows);
  for (const std::int64_t id : counting(10)) EXPECT_EQ(std::ranges::count(rows, id), 6);
  for (const std::int64_t id : counting(20, 100)) EXPECT_EQ(std::ranges::count(rows, id), 1);
}

// Runs that are stored resume by this order, so it must never change.
TEST(Samples, TheOrderIsFixed) {
  const TemporaryFolder folder;
  const Tokens tokens = tokens_in(folder / "a", counting(50'000));
  const Samples samples({{tokens, 0.7}, {tokens, 0.3}},
                        {.block_size = 3, .overlap = 1, .seed = 5, .shuffle_window = 8192});
  Ids positions;
  for (const std::int64_t sample : {0, 1, 2, 35'000, 1'000'000'007})
    positions.push_back(samples.locate(sample).position);
  EXPECT_EQ(positions, (Ids{15420, 41320, 36654, 22158, 33480}));
}

class Recorded final : public detail::Schedule {
 public:
  Recorded() { end = 1000; }

  detail::HostBatch read(std::int64_t position, std::int64_t* ids) override {
    if (position == 2 && !std::exchange(has_read_two, true))
      reader_of_two.set_value(std::this_thread::get_id());
    if (position == 500 && !std::exchange(has_failed, true)) throw Error(Kind::io, "a hiccup");
    if (position % 100 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    *ids = position;
    return {ids, 1, position};
  }

  std::promise<std::thread::id> reader_of_two;
  bool has_read_two = false;
  bool has_failed = false;
};

TEST(Prefetcher, ReadsAheadAndFollowsAnyJump) {
  for (const bool is_eager : {false, true}) {
    Recorded schedule;
    std::array<std::int64_t, 3> slots{};
    detail::Prefetcher prefetcher(schedule, {slots.data(), &slots[1], &slots[2]}, is_eager);
    const detail::HostBatch first = prefetcher.take(0);
    EXPECT_NE(schedule.reader_of_two.get_future().get(), std::this_thread::get_id());
    EXPECT_EQ(*first.ids, 0);
    EXPECT_EQ(*prefetcher.take(499).ids, 499);
    EXPECT_TRUE(fails_with(Kind::io, {"hiccup"}, [&] { prefetcher.take(500); }));
    Dice dice(1);
    for (std::int64_t turn = 0, position = 500; turn < 3000; ++turn) {
      const detail::HostBatch rows = prefetcher.take(position);
      std::this_thread::yield();
      ASSERT_EQ(*rows.ids, position);
      position = (position + (dice.below(20) == 0 ? dice.below(1000) : 1)) % 1000;
    }
  }
}

}  // namespace
}  // namespace weft::test
