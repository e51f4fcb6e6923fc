#include "support/messages.hpp"
#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/core/detail/io/input/byte_reader.hpp"
#include "weft/core/detail/io/output/journal.hpp"
#include "weft/data/pack.hpp"

// Every piece of input is kept as soon as it is done, and a stop may come after any.
namespace weft::test {
namespace {

class ResumedPack : public ::testing::Test {
 protected:
  ResumedPack() {
    detail::piece_bytes() = 256;
    detail::Journal::least_interval() = detail::Heartbeat::interval() = {};
  }

  void TearDown() override {
    detail::piece_bytes() = piece;
    detail::Journal::least_interval() = flushes;
    detail::Heartbeat::interval() = beats;
  }

  /// Returns whether it got to the end within that many beats.
  bool launch(int ranks, int most_beats, const std::vector<fs::path>& inputs,
              PackOptions options) const {
    bool is_done = false;
    options.should_stop = [&] { return most_beats-- <= 0; };
    on_first_ranks(ranks, [&](const Communicator& some) {
      try {
        pack_dataset(some, inputs, out, options);
        is_done = true;
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), Kind::stopped) << error.what();
        EXPECT_FALSE(fs::exists(out / "manifest.json"));
      }
    });
    return world().any(is_done);
  }

  [[nodiscard]] std::string unbroken(const std::vector<fs::path>& inputs,
                                     PackOptions options) const {
    options.overwrite = true;
    pack_dataset(world(), inputs, folder / "unbroken", options);
    return contents_of(folder / "unbroken");
  }

  const std::int64_t piece = detail::piece_bytes();
  const std::chrono::milliseconds flushes = detail::Journal::least_interval();
  const std::chrono::milliseconds beats = detail::Heartbeat::interval();
  const SharedFolder folder;
  const fs::path out = folder / "out";
  const fs::path hidden = folder / ".out.weft-partial-resume";
  const MessageLog log;
};

std::string lines_of_words(std::uint64_t seed, int count, bool is_json) {
  Dice dice(seed);
  std::string text;
  for (int line = 0; line < count; ++line) {
    text += is_json ? R"({"ask": "ab?", "text": ")" : "";
    for (int word = 1 + dice.below(12); word > 0; --word)
      text += std::string(1 + dice.below(3U), static_cast<char>('a' + dice.below(26))) + ' ';
    text += is_json ? "\"}\n" : "\n";
  }
  return text;
}

// Each launch is far too short for the whole, so it ends only if work is kept.
TEST_F(ResumedPack, ShortLaunchesOnAnyRanksGiveTheSameBytes) {
  const fs::path tokenizer =
      folder.with_file("tokenizer.json", tokenizer_json({"a a", "\u0120 b"}));
  const std::vector<fs::path> text{
      folder.with_file("a.txt", lines_of_words(1, 900, false)), folder.with_file("empty", ""),
      folder.with_file("b.gz", gzipped(lines_of_words(2, 100, false)))};
  const std::vector<fs::path> pairs{folder.with_file("c.jsonl", lines_of_words(3, 500, true))};
  const std::vector<fs::path> tokens{
      folder.with_file("d.bin", stored_as<std::uint16_t>(counting(20000)))};
  const std::pair<std::vector<fs::path>, PackOptions> cases[] = {
      {text,
       {.tokenizer = TokenizerKind::bpe,
        .tokenizer_file = tokenizer,
        .separator = "0",
        .documents = Documents::file,
        .chunk_size = 500}},
      {pairs,
       {.tokenizer = TokenizerKind::bytes,
        .chunk_size = 300,
        .prompt_field = "ask",
        .row_length = 64}},
      {tokens, {.token_files = {.type = ElementType::u16}, .chunk_size = 100}}};
  for (std::uint64_t seed = 0; const auto& [inputs, options] : cases) {
    SCOPED_TRACE(seed);
    Dice dice(seed++);
    tamper([&] { fs::remove_all(out); });
    int launches = 1;
    while (!launch(1 + dice.below(world().size()), 15 + dice.below(10), inputs, options))
      ASSERT_LT(++launches, 60);
    EXPECT_GT(launches, 2);
    EXPECT_TRUE(contents_of(out) == unbroken(inputs, options));
    EXPECT_FALSE(fs::exists(hidden));
  }
}

TEST_F(ResumedPack, IdsAsItemsGoOnFromAnyPlace) {
  Dice dice(1);
  Ids ids(3000);
  for (std::int64_t& id : ids) id = dice.below(std::int64_t{5});
  const std::vector inputs{folder.with_file("a.bin", stored_as<std::uint8_t>(ids))};
  const PackOptions options{
      .separator = "0", .token_files = {.type = ElementType::u8}, .detect_ids = true};
  for (int stops = 0; stops < 2; ++stops)
    EXPECT_FALSE(launch(1 + dice.below(world().size()), 10, inputs, options));
  EXPECT_TRUE(launch(world().size(), INT32_MAX, inputs, options));
  EXPECT_TRUE(contents_of(out) == unbroken(inputs, options));
}

TEST_F(ResumedPack, WordsKeepTheirMeaningFromLaunchToLaunch) {
  const std::vector inputs{folder.with_file("a.txt", lines_of_words(1, 1200, false))};
  const PackOptions options{.min_count = 100, .chunk_size = 100};
  for (int stops = 0; stops < 3; ++stops)
    ASSERT_FALSE(launch(1 + stops % world().size(), 6, inputs, options));
  tamper([&] { fs::create_directory(out); });
  ASSERT_TRUE(launch(world().size(), INT32_MAX, inputs, options));
  EXPECT_FALSE(fs::exists(hidden));
  EXPECT_TRUE(world().rank() != 0 ||
              mentions(log.text_of(Message::Kind::progress), {"earlier launch's work"}));
  EXPECT_TRUE(contents_of(out) == unbroken(inputs, options));
}

TEST_F(ResumedPack, WorkThatIsLostOrOutdatedIsDoneAgain) {
  const std::vector inputs{folder / "a.txt"};
  const PackOptions options{.tokenizer = TokenizerKind::bytes, .chunk_size = 100};
  const auto cut_short = [&](std::string_view kind) {
    for (const auto& entry : fs::recursive_directory_iterator(hidden)) {
      if (entry.path().filename().string().starts_with(kind))
        fs::resize_file(entry, entry.file_size() / 2);
    }
  };
  const std::function<void()> mishaps[] = {
      [&] { cut_short("draft-"); },
      [&] { cut_short("spans-"); },
      [&] { cut_short("chunks-"); },
      [&] { cut_short("chunk_"); },
      [&] { fs::remove(hidden / "output/chunk_0000000001.bin"); },
      [&] { write_file(inputs[0], lines_of_words(2, 90, false)); }};
  for (const std::function<void()>& mishap : mishaps) {
    tamper([&] {
      fs::remove_all(out);
      write_file(inputs[0], lines_of_words(1, 100, false));
    });
    ASSERT_FALSE(launch(1, 25, inputs, options));
    tamper([&] {
      EXPECT_TRUE(fs::exists(hidden / "output/chunk_0000000002.bin"));
      mishap();
    });
    ASSERT_TRUE(launch(world().size(), INT32_MAX, inputs, options));
    EXPECT_TRUE(contents_of(out) == unbroken(inputs, options)) << &mishap - mishaps;
  }
  EXPECT_TRUE(world().rank() != 0 ||
              mentions(log.text_of(Message::Kind::warning), {"other inputs or options"}));
}

TEST_F(ResumedPack, FaultsOfEarlierLaunchesAreStillTold) {
  const std::string lines = lines_of_words(1, 200, true);
  const std::vector inputs{folder.with_file("a.jsonl", "oops\n" + lines + "{\"text\": \"\xff\"}")};
  PackOptions options{.tokenizer = TokenizerKind::bytes, .skip_bad_lines = true};
  ASSERT_FALSE(launch(world().size(), 6, inputs, options));
  const PackReport report = pack_dataset(world(), inputs, out, options);
  EXPECT_EQ(report.skipped_lines, 1);
  EXPECT_TRUE(world().rank() != 0 || mentions(report.warnings.at(0), {"the first on line 202"}));

  options.skip_bad_lines = false;
  tamper([&] {
    fs::remove_all(out);
    write_file(inputs[0], lines + "oops");
  });
  ASSERT_FALSE(launch(1, 6, inputs, options));
  EXPECT_TRUE(
      fails_with(Kind::input, {"line 201"}, [&] { pack_dataset(world(), inputs, out, options); }));
  EXPECT_FALSE(fs::exists(hidden));
}

}  // namespace
}  // namespace weft::test
