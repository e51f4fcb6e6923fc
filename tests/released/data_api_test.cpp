#include <weft/data/bpe.hpp>
#include <weft/data/litgpt.hpp>
#include <weft/data/loader.hpp>
#include <weft/data/pack.hpp>
#include <weft/data/pack_records.hpp>
#include <weft/data/record_loader.hpp>
#include <weft/data/walks.hpp>

#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "support/views.hpp"

namespace weft::test {
namespace {

TEST(ReleasedData, Walks) {
  const SharedFolder folder;
  WalkOptions options{.walks = 20,
                      .length = 30,
                      .p = 0.25,
                      .q = 8,
                      .seed = 7,
                      .directed = false,
                      .weighted = true,
                      .header = false,
                      .comments = true,
                      .columns = {"1", "2", "3"},
                      .delimiter = "space",
                      .skip_lines = 0,
                      .overwrite = true,
                      .show_progress = false,
                      .should_stop = [] { return false; }};
  const fs::path edges =
      folder.with_file("edges", "a b 0.1\nb c 2\nc a 3\nc d 1\nd d 0.7\nb e 1\n");
  const WalkReport report = pack_walks(world(), {edges}, folder / "walks", options);
  EXPECT_TRUE(!report.reused && report.nodes == 5 && report.edges == 6 && report.dead_ends == 0 &&
              report.walks == 100 && report.tokens == 3100 && report.warnings.empty());
  EXPECT_EQ(open_tokens(folder / "walks").fingerprint(), "1430625c2d659cc6");
  options = {.directed = true, .overwrite = true};
  pack_walks(world(), {edges}, folder / "walks", options);
  EXPECT_EQ(open_tokens(folder / "walks").fingerprint(), "f1cec20331b59f90");
}

TEST(ReleasedData, PackingAndTokens) {
  const SharedFolder folder;
  const PackOptions options{
      .tokenizer = TokenizerKind::words,
      .tokenizer_file = {},
      .with_template = true,
      .separator = {},
      .documents = Documents::line,
      .json_lines = true,
      .field = "body",
      .skip_bad_lines = true,
      .min_count = 1,
      .token_files = TokensOptions{.type = std::nullopt, .padding = std::nullopt},
      .chunk_size = 4,
      .overwrite = true,
      .show_progress = false,
      .should_stop = [] { return false; }};
  const fs::path text = folder.with_file("text", R"({"body": "To be to"})");
  const PackReport report = pack_dataset(world(), {text}, folder / "packed", options);
  EXPECT_TRUE(!report.reused && report.invalid_bytes + report.skipped_lines == 0 &&
              report.warnings.empty());

  const Tokens tokens = open_tokens(world(), {folder / "packed"}, {});
  EXPECT_EQ(tokens.fingerprint(), open_tokens(folder / "packed", {}).fingerprint());
  EXPECT_TRUE(tokens.size() == report.tokens && tokens.documents() == report.documents);
  EXPECT_TRUE(tokens.id_count() == report.id_count && tokens.separator() == report.separator);
  EXPECT_EQ(tokens.verify(world(), {.show_progress = false}), 2);
  EXPECT_EQ(tokens.split(0.5).second.size(), 2);
  Ids ids(1);
  tokens.slice(1, 2).read(0, ids);
  EXPECT_TRUE(tokens.decode(ids).starts_with("be"));
  const Word word = tokens.read_vocabulary().front();
  EXPECT_TRUE(word.text == "to" && word.count == 2 && tokens.tokenizer() == "words");
  const TokenFile file = tokens.files().front();
  EXPECT_TRUE(PackOptions{.before_commit = [](const PackReport&) {}}.before_commit);
  EXPECT_EQ(name_of(TokenFile::Format::litdata), "litData");
  EXPECT_TRUE(fs::exists(file.path) && file.format == TokenFile::Format::litpkds &&
              file.type == ElementType::u16);
  EXPECT_TRUE(file.tokens == 4 && file.padding == 0 && !file.documents);
  using enum TokenFile::Format;
  for (const TokenFile::Format format : {megatron, llmc, npy, bare})
    EXPECT_NE(name_of(format), name_of(litpkds));
}

TEST(ReleasedData, Tokenizers) {
  EXPECT_EQ(tokenize("A b", tokenizer_named("whitespace")),
            tokenize("A  b", TokenizerKind::whitespace));
  EXPECT_NE(name_of(TokenizerKind::bytes), name_of(TokenizerKind::bpe));
  for (const Documents unit : {Documents::paragraph, Documents::file})
    EXPECT_EQ(documents_named(name_of(unit)), unit);
  const TemporaryFolder folder;
  const BpeTokenizer bpe(write_file(folder / "tokenizer.json", tokenizer_json({"a b"})));
  EXPECT_EQ(bpe.encode("ab", EncodeOptions{.with_template = false}), Ids{bpe.id_of("ab").value()});
  EXPECT_EQ(bpe.decode(bpe.encode("abc")), "abc");
  EXPECT_TRUE(bpe.id_count() == 258 && !bpe.eos());
}

// The sample is of version 2, and was packed from these lines with these options.
TEST(ReleasedData, RowsAndPrompts) {
  const SharedFolder folder;
  const fs::path pairs = folder.with_file("pairs.jsonl", R"({"q": "a", "text": "bc"}
      {"q": "de", "text": "fgh"}
      {"q": "i", "text": "j"})");
  pack_dataset(world(), {pairs}, folder / "out",
               {.tokenizer = TokenizerKind::bytes,
                .expression = "",
                .prompt_field = "q",
                .row_length = 8,
                .detect_ids = false});
  const Tokens sample = open_tokens(world(), {stored("data/data/v2")});
  sample.verify(world());
  EXPECT_EQ(sample.row_length(), 8);
  EXPECT_EQ(open_tokens(stored("data/data/v1")).row_length(), std::nullopt);
  EXPECT_EQ(open_tokens(folder / "out").fingerprint(), sample.fingerprint());
  EXPECT_TRUE(fails_with(Kind::input, {"tiktoken"}, [&] { (void)BpeTokenizer(pairs, "o200k"); }));

  on_first_ranks(1, [&](const Communicator& alone) {
    Loader loader(alone, sample,
                  {.block_size = 8, .global_batch = 2, .shuffle = false, .for_training = true});
    EXPECT_EQ(to_host(loader.next().value().ids()), (Ids{'d', 'e', 'f', 'g', 'h', 256, 256, 256,
                                                         'a', 'b', 'c', 256, 'i', 'j', 256, 256}));
    const TrainingBatch batch = loader.for_training();
    EXPECT_EQ(to_host(Vector<const float>(batch.loss_mask.data(), 14)),
              (std::vector<float>{0, 1, 1, 1, 1, 0, 0, 1, 1, 1, 0, 1, 1, 0}));
    EXPECT_EQ(to_host(batch.cu_seqlens), (std::vector<std::int32_t>{0, 6, 7, 11, 14}));
  });
}

TEST(ReleasedData, Orders) {
  const TemporaryFolder folder;
  PackedDatasetBuilder builder(folder.path(), "part",
                               PackedDatasetBuilderOptions{.chunk_size = 8,
                                                           .sep_token = 0,
                                                           .vocab_size = 9,
                                                           .type = ElementType::u16,
                                                           .separate_arrays = false,
                                                           .pad_empty_flush = false});
  builder.add(counting(8));
  builder.flush();
  const Tokens tokens = open_tokens(builder.files().front());
  EXPECT_EQ(tokens.size(), builder.size());
  const Mix mix{WeightedTokens{.tokens = tokens, .weight = 1}};
  const Ids second{2, 3};
  Ids block(2);

  const PackedDatasetOptions options{.n_chunks = 1,
                                     .block_size = 2,
                                     .seed = 1,
                                     .shuffle = false,
                                     .wrap = false,
                                     .shard = 0,
                                     .shards = 1};
  PackedDataset packed(tokens, options);
  packed.seek(1);
  EXPECT_TRUE(packed.next(block) && block == second && packed.position() == 2 &&
              packed.size() == 4);
  CombinedDataset combined(mix, options);
  combined.seek(1);
  EXPECT_TRUE(combined.next(block) == 0 && combined.position() == 2 && combined.size() == 4);
  const UnreadData unread = packed.unread();
  EXPECT_EQ(unread.files + unread.tokens + combined.unread().tokens, 0);

  const SampleOptions sampling{.block_size = 2,
                               .overlap = 0,
                               .seed = 1,
                               .shuffle = false,
                               .shuffle_window = 0,
                               .pad_last_block = false};
  Samples samples(mix, sampling);
  samples.read(1, block);
  const Samples::Place place = Samples(tokens, sampling).locate(samples.epoch_size() + 1);
  EXPECT_TRUE(block == second && place.source == 0 && place.epoch == 1 && place.position == 2);

  const Communicator alone = world().split(world().rank(), 0, "alone");
  const LoaderOptions loading{.block_size = 2,
                              .overlap = 0,
                              .global_batch = 1,
                              .epochs = 1,
                              .steps = 0,
                              .seed = 1,
                              .shuffle = false,
                              .shuffle_window = 0,
                              .pad_last_block = false,
                              .prefetch = 1};
  const LitGptOptions as_litgpt{.n_chunks = 1,
                                .block_size = 2,
                                .batch_size = 1,
                                .workers = 0,
                                .seed = 1,
                                .shuffle = false,
                                .wrap = false,
                                .prefetch = 1};
  std::array loaders{Loader(alone, tokens, loading), Loader(alone, mix, loading, Space()),
                     Loader::in_litgpt_order(alone, mix, as_litgpt, Space())};
  for (Loader& loader : loaders) {
    loader.seek(1);
    const Batch batch = loader.next().value();
    EXPECT_EQ(to_host(batch.ids()), second);
    EXPECT_TRUE(batch.tokens.extent(0) == 1 && batch.first_sample == 1);
    EXPECT_TRUE(loader.step() == 2 && loader.total_steps() == 4);
    State state;
    loader.describe(state, "loader");
  }

  Loader cut(alone, tokens,
             {.block_size = 2, .global_batch = 2, .shuffle = false, .microbatches = 2});
  EXPECT_TRUE(cut.next() && cut.microbatches().count == 2);
  const std::shared_ptr<const void> kept = cut.keep_batch();
  EXPECT_EQ(to_host(cut.microbatch(1).ids()), second);
  cut.seek(0);
  Space().fence();
  EXPECT_EQ(cut.next_local().value().first_sample, 0);

  Loader planned(alone, tokens,
                 {.block_size = 2,
                  .global_batch = 1,
                  .shuffle = false,
                  .microbatches = 1,
                  .stages = {MixStage{.first_step = 1, .mix = mix}},
                  .skip = {Segment{0, 1}},
                  .whole_steps = true,
                  .for_training = true,
                  .reset_position_ids = true,
                  .reset_attention_mask = true,
                  .eod_mask_loss = false,
                  .end_token = 0});
  EXPECT_TRUE(planned.next() && planned.step() == 2);
  for (const TrainingBatch& batch : {planned.for_training(), planned.for_training(0)}) {
    EXPECT_TRUE(to_host(batch.inputs)[0] == second[0] && to_host(batch.targets)[0] == second[1]);
    EXPECT_TRUE(to_host(batch.position_ids)[0] == 0 && to_host(batch.loss_mask)[0] == 1);
    EXPECT_TRUE(to_host(batch.cu_seqlens)[1] == 1 && batch.max_seqlen == 1);
  }
}

TEST(ReleasedData, Records) {
  const SharedFolder folder;
  RecordPackOptions packing{.columns = parse_columns("n:int,x:double", "x=0"),
                            .keep_order = true,
                            .skip_bad_lines = false,
                            .delimiter = ",",
                            .list_delimiter = "|",
                            .decimal = "point",
                            .header = true,
                            .skip_lines = 0,
                            .quotes = true,
                            .chunk_size = 0,
                            .overwrite = false,
                            .show_progress = false,
                            .should_stop = nullptr};
  packing.columns.push_back(RecordColumn{
      .name = "tags", .type = ColumnType::key, .is_list = true, .source = "@3", .fill = "none"});
  const RecordPackReport report =
      pack_records(world(), {folder.with_file("in", "n,x,t\n1,,a|b\n")}, folder / "out", packing);
  EXPECT_TRUE(!report.reused && report.records == 1 && report.skipped_lines == 0);
  EXPECT_EQ(report.warnings.size(), world().rank() == 0 ? 1U : 0U);
  EXPECT_TRUE(holds_records(folder / "out"));

  const Records records = open_records(world(), stored("data/data/records-v1"));
  records.verify(world(), {.show_progress = false});
  EXPECT_TRUE(records.is_shuffled() && records.size() == 3 && !records.fingerprint().empty());
  EXPECT_EQ(records.columns().at(3).type_name(), "key-list");
  const Records part = records.slice(0, 3).split(0).first;
  RecordLoader loader(world(), part,
                      RecordLoaderOptions{.global_batch = 3,
                                          .epochs = 1,
                                          .steps = 0,
                                          .seed = 1,
                                          .shuffle = false,
                                          .shuffle_block = 1,
                                          .prefetch = 0,
                                          .microbatches = 1,
                                          .whole_steps = true},
                      Space());
  const State state{{"loader", loader}};
  loader.seek(0);
  EXPECT_EQ(world().all_reduce(loader.next()->size(), Reduction::sum), 3);
  EXPECT_TRUE(loader.keep_batch() && loader.step() == loader.total_steps());
  if (loader.microbatches().count > 0) {
    const RecordBatch batch = loader.microbatch(0);
    EXPECT_EQ(batch.first_sample(), 0);
    EXPECT_EQ(to_host(batch.offsets("tags")), part.read_offsets("tags"));
    EXPECT_EQ(to_host(batch.column<std::uint64_t>("user")), part.read<std::uint64_t>("user"));
    EXPECT_EQ(part.read<std::uint64_t>("user").at(2), record_key("196"));
  }
}

}  // namespace
}  // namespace weft::test
