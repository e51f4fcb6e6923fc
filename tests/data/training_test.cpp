#include "data/batches.hpp"
#include "support/allocations.hpp"
#include "weft/data/detail/reading/catalogue.hpp"

namespace weft::test {
namespace {

constexpr std::int64_t eod = 0;

/// A TrainingBatch on the host.
struct Arrays {
  Ids inputs = {};
  Ids targets = {};
  Ids positions = {};
  std::vector<float> loss = {};
  std::vector<std::int32_t> cu_seqlens = {0};
  std::int64_t max_seqlen = 0;
};

void expect_arrays(const TrainingBatch& batch, const Arrays& expected) {
  EXPECT_EQ(to_host(batch.inputs), expected.inputs);
  EXPECT_EQ(to_host(batch.targets), expected.targets);
  EXPECT_EQ(to_host(batch.position_ids), expected.positions);
  EXPECT_EQ(to_host(batch.loss_mask), expected.loss);
  EXPECT_EQ(to_host(batch.cu_seqlens), expected.cu_seqlens);
  EXPECT_EQ(batch.max_seqlen, expected.max_seqlen);
}

/// A sample, with what only its maker knows.
struct KnownRow {
  Ids ids;
  Ids marks;
  std::size_t length;  // without its padding
};

/// Megatron's rule, token by token, and the rules for prompts and padding.
void add_plainly(Arrays& arrays, const KnownRow& row, const LoaderOptions& options) {
  std::int64_t position = 0;
  for (std::size_t at = 0; at + 1 < row.ids.size(); ++at) {
    const bool is_end = at < row.length && row.ids[at] == eod && row.marks[at] == 1;
    const bool counts = at + 1 < row.length && row.marks[at + 1] != 0;
    arrays.inputs.push_back(row.ids[at]);
    arrays.targets.push_back(row.ids[at + 1]);
    arrays.positions.push_back(position++);
    arrays.loss.push_back(counts && !(is_end && options.eod_mask_loss) ? 1 : 0);
    if (is_end && options.reset_position_ids) position = 0;
    if ((is_end && options.reset_attention_mask) || at + 2 == row.ids.size()) {
      arrays.max_seqlen = std::max<std::int64_t>(
          arrays.max_seqlen, std::ssize(arrays.inputs) - arrays.cu_seqlens.back());
      arrays.cu_seqlens.push_back(static_cast<std::int32_t>(arrays.inputs.size()));
    }
  }
}

class ForTraining : public ::testing::Test {
 protected:
  Tokens bare(const Ids& ids) {
    const std::string name = std::to_string(files++) + ".bin";
    return open_tokens(folder.with_file(name, stored_as<std::uint16_t>(ids)),
                       {.type = ElementType::u16});
  }

  /// As a packed folder would be opened. It has no loss mask if `marks` is empty.
  Tokens packed(const Ids& ids, std::int64_t row_length = 0, const Ids& marks = {}) {
    const auto plain = detail::range_of(bare(ids)).catalogue;
    const auto catalogue = std::make_shared<detail::Catalogue>();
    catalogue->name = plain->name;
    catalogue->files = plain->files;
    catalogue->starts = plain->starts;
    catalogue->fingerprint = plain->name;
    catalogue->separator = eod;
    catalogue->id_count = 100;
    catalogue->row_length = row_length;
    if (!marks.empty()) catalogue->loss_mask = detail::range_of(bare(marks)).catalogue;
    return detail::tokens_of({catalogue, 0, std::ssize(ids)});
  }

  /// Of the first batch, which is all the tokens in one row.
  void expect_row(const Tokens& tokens, LoaderOptions options, const Arrays& expected) const {
    options.block_size = std::ssize(expected.inputs) + 1;
    options.global_batch = 1;
    options.for_training = true;
    Loader loader(alone, tokens, options);
    loader.next();
    expect_arrays(loader.for_training(), expected);
  }

  /// Random rows, which it appends to `rows` too. Some have whole documents, and some prompts.
  Tokens any_source(Dice& dice, std::size_t width, std::vector<KnownRow>& rows) {
    const bool is_whole = dice.below(2) == 0;
    const bool has_prompts = dice.below(2) == 0;
    Ids ids;
    Ids marks;
    for (int left = 2 + dice.below(9); left > 0; --left) {
      KnownRow row{{}, {}, is_whole ? 2 + dice.below(width - 1) : width};
      for (std::size_t at = 0; at < width; ++at) {
        row.ids.push_back(at < row.length ? dice.below(4) : eod);
        row.marks.push_back(has_prompts ? dice.below(3) : 1);
      }
      if (is_whole) {
        row.ids[row.length - 2] = 9;
        row.ids[row.length - 1] = eod;
        row.marks[row.length - 1] = 1;
      }
      ids.insert(ids.end(), row.ids.begin(), row.ids.end());
      marks.insert(marks.end(), row.marks.begin(), row.marks.end());
      rows.push_back(row);
    }
    rows.erase(rows.begin());
    const auto size = static_cast<std::int64_t>(width);
    return packed(ids, is_whole ? size : 0, has_prompts ? marks : Ids())
        .slice(size, std::ssize(ids) - size);
  }

  const SharedFolder folder;
  const Communicator alone = world().split(world().rank(), 0, "alone");
  int files = 0;
};

TEST_F(ForTraining, ADocumentEndsWithItsEndToken) {
  const Ids ids{1, 2, 7, 3, 4, 5};
  Arrays expected{{1, 2, 7, 3, 4}, {2, 7, 3, 4, 5}, {0, 1, 2, 0, 1}, {1, 1, 0, 1, 1}, {0, 3, 5}, 3};
  expect_row(bare(ids), {.end_token = 7}, expected);
  expect_row(packed(ids), {.end_token = 7}, expected);
  expected = {expected.inputs, expected.targets, {0, 1, 2, 3, 4}, {1, 1, 1, 1, 1}, {0, 5}, 5};
  expect_row(bare(ids),
             {.reset_position_ids = false, .reset_attention_mask = false, .eod_mask_loss = false},
             expected);
}

TEST_F(ForTraining, PaddingIsOneSequenceWithoutLoss) {
  const Arrays expected{{1, 2, 0, 0, 0}, {2, 0, 0, 0, 0}, {0, 1, 2, 0, 1},
                        {1, 1, 0, 0, 0}, {0, 3, 5},       3};
  expect_row(packed({1, 2, 0, 0, 0, 0}, 6), {.eod_mask_loss = false}, expected);
  expect_row(packed({1, 2, 0}), {.pad_last_block = true, .eod_mask_loss = false}, expected);
  // The last document of these rows has no end.
  const Arrays open{{1, 2, 3, 0, 0}, {2, 3, 0, 0, 0}, {0, 1, 2, 0, 1},
                    {1, 1, 0, 0, 0}, {0, 3, 5},       3};
  expect_row(packed({1, 2, 3}), {.pad_last_block = true}, open);
  expect_row(packed({1, 2, 3, 0, 0, 0}, 6, {1, 1, 1, 0, 0, 0}), {}, open);
}

TEST_F(ForTraining, APromptHasNoLossAndItsSeparatorsEndNothing) {
  expect_row(packed({1, 0, 2, 3, 0, 0, 0}, 7, {0, 0, 0, 1, 1, 0, 0}), {},
             {{1, 0, 2, 3, 0, 0},
              {0, 2, 3, 0, 0, 0},
              {0, 1, 2, 3, 4, 0},
              {0, 0, 1, 1, 0, 0},
              {0, 5, 6},
              5});
}

TEST_F(ForTraining, BatchesAndMicrobatchesOfAnyMixFollowThePlainRule) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const std::int64_t global_batch = 1 + dice.below(seed % 8 == 0 ? 300 : 9);
    const LoaderOptions options{.block_size = 2 + dice.below(12),
                                .global_batch = global_batch,
                                .epochs = 1 + global_batch / 8,
                                .prefetch = dice.below(3),
                                .microbatches = dice.below(global_batch + 1),
                                .for_training = true,
                                .reset_position_ids = dice.below(3) > 0,
                                .reset_attention_mask = dice.below(3) > 0,
                                .eod_mask_loss = dice.below(2) > 0};
    std::vector<std::vector<KnownRow>> rows(1 + dice.below(std::size_t{3}));
    Mix mix;
    for (auto& own : rows)
      mix.push_back({any_source(dice, static_cast<std::size_t>(options.block_size), own)});
    const Samples samples(mix, {.block_size = options.block_size});
    const auto expected_of = [&](const Batch& batch) {
      Arrays arrays;
      for (std::int64_t row = 0; row < batch.tokens.extent_int(0); ++row) {
        const auto [source, epoch, position] = samples.locate(batch.first_sample + row);
        add_plainly(arrays, rows[source][static_cast<std::size_t>(position / options.block_size)],
                    options);
      }
      return arrays;
    };
    Loader loader(world(), mix, options);
    const auto [first, count] = loader.microbatches();
    while (const auto batch = loader.next()) {
      expect_arrays(loader.for_training(), expected_of(*batch));
      for (std::int64_t number = first; number < first + count; ++number)
        expect_arrays(loader.for_training(number), expected_of(loader.microbatch(number)));
    }
  }
}

TEST_F(ForTraining, AKeptBatchStaysAndOthersAllocateNothing) {
  std::optional<Loader> loader(
      std::in_place, alone, packed({1, 0, 2, 3, 4, 5}),
      LoaderOptions{
          .block_size = 3, .global_batch = 1, .steps = 40, .shuffle = false, .for_training = true});
  const auto take = [&](int steps) {
    while (steps-- > 0 && loader->next()) EXPECT_GT(loader->for_training().max_seqlen, 0);
  };
  take(1);
  const TrainingBatch first = loader->for_training();
  const auto kept = loader->keep_batch();
  take(1);
  if (can_count_allocations()) {
    EXPECT_EQ(views_allocated_by([&] { take(38); }), 0);
  }
  loader.reset();
  expect_arrays(first, {{1, 0}, {0, 2}, {0, 1}, {1, 0}, {0, 2}, 2});
}

TEST_F(ForTraining, RowsAreServedAndSplitOnlyWhole) {
  const Tokens rows = packed(counting(40, 1), 4);
  for (const auto& [fraction, held] :
       {std::pair(0.0, 0), {0.03, 4}, {0.28, 12}, {0.33, 12}, {1, 40}})
    EXPECT_EQ(rows.split(fraction).second.size(), held) << fraction;
  const auto refuses = [&](const Tokens& tokens, const LoaderOptions& options, Phrases phrases) {
    EXPECT_TRUE(fails_with(Kind::input, phrases, [&] { Loader(world(), tokens, options); }));
  };
  refuses(rows, {.block_size = 5}, {"rows of 4 tokens", "block_size is 5", "use 4 and 0"});
  refuses(rows, {.block_size = 4, .overlap = 1}, {"overlap is 1", "use 4 and 0"});
  refuses(rows.slice(2, 8), {.block_size = 4}, {"from position 2", "multiples of 4"});
  refuses(rows.slice(4, 9), {.block_size = 4}, {"slice of 9 tokens"});
  EXPECT_TRUE(fails_with(Kind::input, {"use the elastic order"},
                         [&] { Loader::in_litgpt_order(world(), {{rows}}, {.block_size = 4}); }));
}

TEST_F(ForTraining, BadOptionsFailOnAllRanks) {
  const Tokens tokens = packed(counting(9));
  const auto refuses = [&](const Tokens& data, LoaderOptions options, Phrases phrases) {
    options.for_training = true;
    EXPECT_TRUE(fails_with(Kind::input, phrases, [&] { Loader(world(), data, options); }));
  };
  refuses(bare(counting(9)), {.block_size = 2}, {"which id ends a document", "end_token"});
  refuses(tokens, {.block_size = 1}, {"block_size is 1", "2 or more"});
  refuses(tokens, {.block_size = 2, .end_token = 100}, {"end_token is 100", "0 to 99"});
  refuses(tokens, {.block_size = 2, .end_token = -1}, {"end_token is -1"});
  if (world().size() > 1)
    refuses(tokens, {.block_size = 2, .end_token = world().rank()}, {"loader"});

  Loader plain(world(), tokens, {.block_size = 2});
  plain.next();
  EXPECT_TRUE(fails_with(Kind::input, {"with for_training"}, [&] { (void)plain.for_training(); }));
  const Loader fresh(world(), tokens, {.block_size = 2, .for_training = true});
  EXPECT_TRUE(fails_with(Kind::input, {"call next first"}, [&] { (void)fresh.for_training(); }));
}

}  // namespace
}  // namespace weft::test
