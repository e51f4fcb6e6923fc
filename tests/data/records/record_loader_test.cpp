#include "weft/data/record_loader.hpp"

#include <numeric>

#include "support/allocations.hpp"
#include "support/tokens.hpp"
#include "support/views.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/data/detail/records/serving/record_order.hpp"
#include "weft/data/pack_records.hpp"

namespace weft::test {
namespace {

/// Record n has n, its half, and a list of copies of it: many for a few, so that batches must grow.
class RecordLoading : public ::testing::Test {
 protected:
  static constexpr std::int64_t count = 200;

  static std::int64_t copies_of(std::int64_t n) { return n % 67 == 66 ? n : n % 3; }

  RecordLoading() {
    std::string text = "n,half,list\n";
    for (std::int64_t n = 0; n < count; ++n) {
      text += std::to_string(n) + ',' + std::to_string(n / 2) + (n % 2 == 0 ? "," : ".5,");
      for (std::int64_t copy = 0; copy < copies_of(n); ++copy) text += std::to_string(n) + '|';
      text += '\n';
    }
    pack_records(world(), {folder.with_file("in.csv", text)}, folder / "data",
                 {.columns = parse_columns("n:int,half:float,list:int-list"), .chunk_size = 30});
  }

  [[nodiscard]] Records records() const { return open_records(world(), folder / "data"); }

  /// Checks that the other columns go with it.
  static Ids numbers_in(const RecordBatch& batch) {
    const Ids numbers = to_host(batch.column<std::int64_t>("n"));
    std::vector<float> halves;
    Ids listed;
    Ids offsets{0};
    for (const std::int64_t n : numbers) {
      halves.push_back(static_cast<float>(n) / 2);
      listed.insert(listed.end(), static_cast<std::size_t>(copies_of(n)), n);
      offsets.push_back(std::ssize(listed));
    }
    EXPECT_EQ(batch.size(), std::ssize(numbers));
    EXPECT_EQ(to_host(batch.column<float>("half")), halves);
    EXPECT_EQ(to_host(batch.column<std::int64_t>("list")), listed);
    EXPECT_EQ(to_host(batch.offsets("list")), offsets);
    return numbers;
  }

  /// The n of each sample of up to `steps` more steps, over all ranks; 0 for earlier samples.
  static Ids samples_of(const Communicator& ranks, RecordLoader& loader, int steps = 1000) {
    Ids all;
    const auto place = [&](const RecordBatch& batch) {
      const Ids own = numbers_in(batch);
      all.resize(std::max(all.size(), static_cast<std::size_t>(batch.first_sample()) + own.size()));
      std::copy(own.begin(), own.end(), all.begin() + batch.first_sample());
    };
    for (std::optional<RecordBatch> batch; steps-- > 0 && (batch = loader.next());) {
      const auto [first, own] = loader.microbatches();
      if (own == 0) place(*batch);
      for (std::int64_t at = first; at < first + own; ++at) place(loader.microbatch(at));
    }
    all.resize(ranks.all_reduce(all.size(), Reduction::max));
    ranks.all_reduce(std::span(all), Reduction::sum);
    return all;
  }

  const SharedFolder folder;
  const Communicator alone = world().split(world().rank(), 0, "alone");
};

TEST_F(RecordLoading, EachEpochHasEveryRecordOnceInAnOrderThatIgnoresRanksAndBatches) {
  Dice dice(1);
  const Records all = records();
  for (int round = 0; round < 6; ++round) {
    const Records part = all.slice(dice.below(50), 100 + dice.below(50));
    RecordLoaderOptions options{.global_batch = 1000,
                                .epochs = 2,
                                .seed = dice.below(99U),
                                .shuffle = round > 0,
                                .shuffle_block = dice.below(12)};
    RecordLoader at_once(alone, part, options);
    const Ids expected = samples_of(alone, at_once);
    options.global_batch = 9 + dice.below(60);
    options.microbatches = round % 2 == 0 ? 0 : 1 + dice.below(9);
    options.prefetch = dice.below(3);
    RecordLoader loader(world(), part, options);
    EXPECT_EQ(samples_of(world(), loader), expected);
    EXPECT_EQ(loader.step(), loader.total_steps());

    const Ids stored = part.read<std::int64_t>("n");
    ASSERT_EQ(expected.size(), 2 * stored.size());
    const auto second = expected.begin() + part.size();
    EXPECT_TRUE(std::is_permutation(stored.begin(), stored.end(), expected.begin()));
    EXPECT_TRUE(std::is_permutation(stored.begin(), stored.end(), second));
    EXPECT_EQ(std::equal(stored.begin(), stored.end(), expected.begin()), !options.shuffle);
    EXPECT_EQ(std::equal(second, expected.end(), expected.begin()), !options.shuffle);
  }
}

TEST_F(RecordLoading, ResumesOnOtherRanksAndOnlyOnTheSameRecords) {
  const std::pair<Records, Records> parts = records().split(0.1);
  const RecordLoaderOptions options{.global_batch = 32, .epochs = 2, .seed = 5};
  RecordLoader first(world(), parts.first, options);
  samples_of(world(), first, 4);
  save_checkpoint(world(), folder / "saved", {{"loader", first}});
  const Ids rest = samples_of(world(), first);

  RecordLoader second(alone, parts.first, options);
  State state{{"loader", second}};
  load_checkpoint(alone, folder / "saved", state);
  EXPECT_EQ(samples_of(alone, second), rest);
  second.seek(4);
  EXPECT_EQ(samples_of(alone, second), rest);
  RecordLoader other(alone, parts.second, options);
  State of_other{{"loader", other}};
  EXPECT_TRUE(fails_with(Kind::input, {"180 records", "20 records"},
                         [&] { load_checkpoint(alone, folder / "saved", of_other); }));
}

TEST_F(RecordLoading, KeepsABatchAndThenAllocatesNothing) {
  RecordLoader loader(world(), records(), {.global_batch = 40, .epochs = 2, .shuffle = false});
  const Vector<const std::int64_t> kept = loader.next()->column<std::int64_t>("n");
  const std::shared_ptr<const void> memory = loader.keep_batch();
  const Ids before = to_host(kept);
  samples_of(world(), loader, 4);
  EXPECT_EQ(to_host(kept), before);
  if (can_count_allocations()) {
    EXPECT_EQ(views_allocated_by([&] { samples_of(world(), loader); }), 0);
  }
}

TEST_F(RecordLoading, FailsOnAllRanks) {
  const Records all = records();
  RecordLoader loader(world(), all, {.global_batch = count, .epochs = 3, .prefetch = 0});
  const RecordBatch batch = *loader.next();
  EXPECT_TRUE(
      fails_with(Kind::input, {"did you mean 'half'"}, [&] { (void)batch.offsets("hafl"); }));
  EXPECT_TRUE(fails_with(Kind::input, {"not a list"}, [&] { (void)batch.offsets("n"); }));
  EXPECT_TRUE(
      fails_with(Kind::input, {"no records"}, [&] { RecordLoader(world(), all.split(0).second); }));
  const fs::path chunk = folder / "data/chunk_0000000002.records";
  const std::string intact = read_file(chunk);
  tamper(
      [&] { write_file(chunk, intact.substr(0, 64) + std::string(intact.size() - 64, '\x7f')); });
  EXPECT_TRUE(fails_with(Kind::damaged, {"chunk_0000000002", "offsets"}, [&] { loader.next(); }));
  tamper([&] { fs::resize_file(chunk, 0); });
  EXPECT_TRUE(fails_with(Kind::damaged, {"0 bytes"}, [&] { loader.next(); }));
  tamper([&] { write_file(chunk, intact); });
  EXPECT_EQ(std::ssize(samples_of(world(), loader)), 3 * count);
}

TEST(RecordOrder, IsWhatStoredRunsExpectAndCoversDataOfManyWindows) {
  std::vector<Segment> stretches;
  detail::RecordOrder(1000, 10, 7).locate({995, 20}, stretches);
  Ids starts;
  for (const Segment& stretch : stretches) starts.push_back(stretch.offset);
  EXPECT_EQ(starts, (Ids{512, 422, 792}));

  constexpr std::int64_t records = (std::int64_t{3} << 26U) + 12345;
  stretches.clear();
  detail::RecordOrder(records, 1 << 15, 7).locate({records, records}, stretches);
  std::sort(stretches.begin(), stretches.end(),
            [](Segment one, Segment other) { return one.offset < other.offset; });
  std::int64_t reached = 0;
  for (const Segment& stretch : stretches) reached += stretch.offset == reached ? stretch.count : 0;
  EXPECT_EQ(reached, records);
}

}  // namespace
}  // namespace weft::test
