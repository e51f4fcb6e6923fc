#include "weft/data/loader.hpp"

#include <numeric>
#include <set>

#include "data/litgpt_sets.hpp"
#include "support/ranks.hpp"
#include "support/views.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/data/litgpt.hpp"
#include "weft/data/pack.hpp"

namespace weft::test {
namespace {

/// The data is the ids 0, 1, ... 99, and then the separator 100.
class Loading : public ::testing::Test {
 protected:
  Loading() {
    std::string text;
    for (int id = 0; id < 100; ++id) text += std::to_string(1000 + id) + ' ';
    pack_dataset(world(), {folder.with_file("in", text)}, folder / "data",
                 {.tokenizer = TokenizerKind::whitespace, .min_count = 1, .chunk_size = 9});
  }

  [[nodiscard]] Tokens tokens() const { return open_tokens(folder / "data"); }

  /// The tokens of up to `steps` more steps, over all ranks, placed by their sample numbers.
  static Ids drain(const Communicator& ranks, Loader& loader, std::int64_t steps = 1000) {
    Ids all;
    std::int64_t first_sample = -1;
    for (std::optional<Batch> batch; steps-- > 0 && (batch = loader.next());) {
      if (first_sample < 0) first_sample = ranks.all_reduce(batch->first_sample, Reduction::min);
      const Ids mine = to_host(batch->ids());
      const auto start =
          static_cast<std::size_t>(batch->first_sample - first_sample) * batch->tokens.extent(1);
      all.resize(ranks.all_reduce(start + mine.size(), Reduction::max));
      std::copy(mine.begin(), mine.end(), all.begin() + static_cast<std::ptrdiff_t>(start));
    }
    ranks.all_reduce(std::span(all), Reduction::sum);
    return all;
  }

  [[nodiscard]] Ids sequence(const Communicator& ranks, const LoaderOptions& options) const {
    return sequence(ranks, {{tokens()}}, options);
  }

  static Ids sequence(const Communicator& ranks, const Mix& mix, const LoaderOptions& options) {
    Loader loader(ranks, mix, options);
    Ids all = drain(ranks, loader);
    EXPECT_EQ(loader.step(), loader.total_steps());
    return all;
  }

  const SharedFolder folder;
  const Communicator alone = world().split(world().rank(), 0, "alone");
};

TEST_F(Loading, UnshuffledItIsTheDataWithoutPadding) {
  Ids expected(98);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(sequence(world(), {.block_size = 7, .global_batch = 3, .shuffle = false}), expected);
  expected.insert(expected.end(), {98, 99, 100, 100, 100, 100, 100});
  EXPECT_EQ(
      sequence(world(),
               {.block_size = 7, .global_batch = 3, .shuffle = false, .pad_last_block = true}),
      expected);
}

TEST_F(Loading, EachEpochIsAFreshPermutation) {
  const Ids all = sequence(world(), {.block_size = 1, .global_batch = 7, .epochs = 2});
  ASSERT_EQ(all.size(), 202);
  const Ids first(all.begin(), all.begin() + 101);
  const Ids second(all.begin() + 101, all.end());
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 101);
  EXPECT_EQ(std::set(second.begin(), second.end()).size(), 101);
  EXPECT_NE(first, second);
  EXPECT_NE(sequence(world(), {.block_size = 1, .seed = 1}), first);
}

TEST_F(Loading, TheOrderIsThatOfOneRankThroughAnyStopAndResume) {
  for (std::uint64_t seed = 0; seed < 15; ++seed) {
    Dice dice(seed);
    const LoaderOptions options{.block_size = 2 + dice.below(20),
                                .overlap = dice.below(2),
                                .global_batch = 1 + dice.below(9),
                                .epochs = 1 + dice.below(3),
                                .seed = seed,
                                .pad_last_block = dice.below(2) == 0,
                                .prefetch = dice.below(4)};
    Mix mix{{tokens()}};
    if (seed % 2 == 0) mix.push_back({tokens().split(0.3).second, 0.1 + dice.below(3)});
    const std::int64_t stop = dice.below(Loader(alone, mix, options).total_steps() + 1);
    Ids joined;
    on_first_ranks(1 + dice.below(world().size()), [&](const Communicator& ranks) {
      Loader loader(ranks, mix, options);
      joined = drain(ranks, loader, stop);
      save_checkpoint(ranks, folder / "c", {{"loader", loader}});
    });
    on_first_ranks(1 + dice.below(world().size()), [&](const Communicator& ranks) {
      Loader loader(ranks, mix, options);
      State state{{"loader", loader}};
      load_checkpoint(ranks, folder / "c", state);
      EXPECT_EQ(loader.step(), stop);
      const Ids rest = drain(ranks, loader);
      joined.insert(joined.end(), rest.begin(), rest.end());
    });
    if (world().rank() == 0) {
      EXPECT_EQ(joined, sequence(alone, mix, options)) << "seed " << seed;
    }
  }
}

TEST_F(Loading, ARunGoesOnFromTheEndOfAnEpochAndSeeksAnywhere) {
  LoaderOptions options{.block_size = 10, .global_batch = 4};
  Loader first(world(), tokens(), options);
  Ids joined = drain(world(), first);
  save_checkpoint(world(), folder / "c", {{"loader", first}});
  options.epochs = 2;
  Loader second(world(), tokens(), options);
  State state{{"loader", second}};
  load_checkpoint(world(), folder / "c", state);
  const Ids rest = drain(world(), second);
  joined.insert(joined.end(), rest.begin(), rest.end());
  EXPECT_EQ(joined, sequence(world(), options));

  options.steps = std::int64_t{1} << 50U;
  Loader endless(world(), tokens(), options);
  endless.seek(options.steps - 1);
  Ids last(40);
  Samples(tokens(), {.block_size = 10}).read(4 * options.steps - 4, last);
  EXPECT_EQ(drain(world(), endless), last);
  endless.seek(0);
  EXPECT_EQ(drain(world(), endless, 5), joined);
}

TEST_F(Loading, LitGptsBatchesAreADataLoadersAlsoAfterAResume) {
  tamper([&] {
    for (const char* set : {"u16", "i32"}) build_set(set, folder / set);
  });
  for (const Json& given : Json(recorded("orders")["cases"])) {
    if (!given.contains("loader_batches") || given["ranks"] > world().size()) continue;
    on_first_ranks(given["ranks"], [&](const Communicator& ranks) {
      const std::string set = given["set"];
      const Mix mix{{open_tokens(ranks, {folder / set})}};
      const LitGptOptions options{given["n_chunks"], given["block_size"],
                                  given["loader_batch_size"], given["workers"], given["seed"]};
      Loader loader = Loader::in_litgpt_order(ranks, mix, options);
      for (const Json& blocks : given["loader_batches"][ranks.rank()]) {
        if (loader.step() == 3) {
          save_checkpoint(ranks, folder / "c", {{"loader", loader}});
          loader = Loader::in_litgpt_order(ranks, mix, options);
          State state{{"loader", loader}};
          load_checkpoint(ranks, folder / "c", state);
        }
        Ids expected;
        for (const Json& block : blocks) {
          const Ids ids = block_of_set(set, options.block_size, block);
          expected.insert(expected.end(), ids.begin(), ids.end());
        }
        EXPECT_EQ(to_host(loader.next().value().ids()), expected);
      }
      EXPECT_FALSE(loader.next());
    });
  }
}

TEST_F(Loading, LitGptsMixEndsOnAllRanksTogether) {
  const Mix mix{{tokens()}, {tokens(), 2}};
  const auto seed = 1337 + static_cast<std::uint64_t>(world().rank());
  Loader loader = Loader::in_litgpt_order(world(), mix, {.block_size = 1, .seed = seed});
  const CombinedDataset own(
      mix, {.block_size = 1, .seed = seed, .shard = world().rank(), .shards = world().size()});
  while (const auto batch = loader.next()) EXPECT_EQ(batch->tokens.extent(0), 1);
  EXPECT_EQ(loader.step(), world().all_reduce(own.size().value(), Reduction::min));
  save_checkpoint(world(), folder / "c", {{"loader", loader}});
  if (world().size() == 1) GTEST_SKIP() << "the rest needs two ranks";
  Loader other = Loader::in_litgpt_order(alone, mix, {.block_size = 1, .seed = 1337});
  State state{{"loader", other}};
  EXPECT_TRUE(fails_with(Kind::input, {"loader.ranks was"},
                         [&] { load_checkpoint(alone, folder / "c", state); }));
}

TEST_F(Loading, ResumingOnOtherDataOrInAnotherOrderIsRefused) {
  Loader saved(world(), tokens(), {.block_size = 2});
  save_checkpoint(world(), folder / "c", {{"loader", saved}});
  pack_dataset(world(), {folder.with_file("other", "a b c")}, folder / "new", {.min_count = 1});
  Loader other(world(), open_tokens(folder / "new"), {.block_size = 2, .seed = 4});
  State state{{"loader", other}};
  EXPECT_TRUE(fails_with(Kind::input,
                         {"loader.data was 101 tokens", "now 4 tokens", "loader.seed was 0"},
                         [&] { load_checkpoint(world(), folder / "c", state); }));
}

TEST_F(Loading, BadOptionsAndBadIdsFailOnAllRanks) {
  EXPECT_TRUE(
      fails_with(Kind::input, {"101 tokens", "block of 256"}, [&] { Loader(world(), tokens()); }));
  EXPECT_TRUE(fails_with(Kind::input, {"global_batch is 0"},
                         [&] { Loader(world(), tokens(), {.block_size = 1, .global_batch = 0}); }));
  tamper([&] { flip_bit(folder / "data/chunk_0000000000.bin", 25); });
  Loader loader(world(), tokens(), {.block_size = 4, .shuffle = false});
  EXPECT_TRUE(
      fails_with(Kind::damaged, {"chunk_0000000000.bin", "id 256"}, [&] { loader.next(); }));
}

TEST_F(Loading, MicrobatchesAreTheSameOnAnyRanksInShortStepsToo) {
  for (const std::int64_t count : {1, 3, 7, 11}) {
    LoaderOptions options{.block_size = 2, .global_batch = 11, .seed = 5};
    const Ids uncut = sequence(alone, options);
    options.microbatches = count;
    EXPECT_EQ(sequence(world(), options), uncut);
    Loader shared(world(), tokens(), options);
    Loader whole(alone, tokens(), options);
    const auto [first, own] = shared.microbatches();
    EXPECT_EQ(first, world().rank() * count / world().size());
    EXPECT_EQ(world().all_reduce(own, Reduction::sum), count);
    while (shared.next() && whole.next()) {
      for (std::int64_t number = first; number < first + own; ++number) {
        EXPECT_EQ(to_host(shared.microbatch(number).ids()),
                  to_host(whole.microbatch(number).ids()));
        EXPECT_EQ(shared.microbatch(number).first_sample, whole.microbatch(number).first_sample);
      }
    }
    EXPECT_TRUE(fails_with(Kind::input, {"and not 11"}, [&] { (void)shared.microbatch(11); }));
  }
  EXPECT_TRUE(fails_with(Kind::input, {"microbatches is 3", "global_batch, 2"}, [&] {
    Loader(world(), tokens(), {.block_size = 2, .global_batch = 2, .microbatches = 3});
  }));
}

TEST_F(Loading, KeptBatchesOutliveLaterOnesAndTheLoader) {
  for (const int prefetch : {0, 2}) {
    const LoaderOptions options{.block_size = 2, .global_batch = 2, .prefetch = prefetch};
    std::vector<std::tuple<Batch, std::shared_ptr<const void>, Ids>> kept;
    {
      Loader loader(alone, tokens(), options);
      Dice dice(1);
      while (const auto batch = loader.next()) {
        kept.emplace_back(*batch, loader.keep_batch(), to_host(batch->ids()));
        if (dice.below(3) == 0) kept.erase(kept.begin() + dice.below(std::ssize(kept)));
      }
    }
    EXPECT_GT(kept.size(), 10);
    for (const auto& [batch, memory, ids] : kept) EXPECT_EQ(to_host(batch.ids()), ids);
  }
}

}  // namespace
}  // namespace weft::test
