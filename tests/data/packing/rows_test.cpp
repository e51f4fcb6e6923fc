#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "weft/data/detail/packing/best_fit.hpp"
#include "weft/data/detail/reading/catalogue.hpp"
#include "weft/data/pack.hpp"

// Whole documents in rows, and masked prompts, as they are packed.
namespace weft::test {
namespace {

class PackedRows : public ::testing::Test {
 protected:
  void TearDown() override { detail::rows_in_window() = window; }

  Tokens pack(const fs::path& input, PackOptions options, const char* name = "out") {
    options.overwrite = true;
    report = pack_dataset(world(), {input}, folder / name, options);
    Tokens tokens = open_tokens(world(), {folder / name});
    tokens.verify(world());
    return tokens;
  }

  static Ids mask_of(const Tokens& tokens) {
    return all_of(
        detail::tokens_of({detail::range_of(tokens).catalogue->loss_mask, 0, tokens.size()}));
  }

  const std::int64_t window = detail::rows_in_window();
  const SharedFolder folder;
  PackReport report;
};

Ids plain_best_fit(const std::vector<Ids>& documents, std::size_t length, std::size_t window) {
  std::map<std::size_t, std::vector<Ids>> parts_by_window;
  for (std::size_t end = 0; const Ids& document : documents) {
    end += document.size();
    for (std::size_t at = 0; at < document.size(); at += length) {
      const std::span part =
          std::span(document).subspan(at, std::min(length, document.size() - at));
      parts_by_window[(end - 1) / window].emplace_back(part.begin(), part.end());
    }
  }
  Ids all;
  for (auto& [number, parts] : parts_by_window) {
    std::ranges::stable_sort(parts, std::greater(), &Ids::size);
    std::vector<Ids> rows;
    for (const Ids& part : parts) {
      Ids* best = nullptr;
      for (Ids& row : rows) {
        if (row.size() + part.size() <= length && (best == nullptr || row.size() > best->size()))
          best = &row;
      }
      std::ranges::copy(part, std::back_inserter(best != nullptr ? *best : rows.emplace_back()));
    }
    for (Ids& row : rows) {
      row.resize(length, 256);
      std::ranges::copy(row, std::back_inserter(all));
    }
  }
  return all;
}

TEST_F(PackedRows, AreThoseOfAPlainBestFit) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    const std::int64_t length = 2 + dice.below(40);
    detail::rows_in_window() = 1 + dice.below(12);
    std::vector<Ids> documents(1 + dice.below(80U));
    std::string text;
    for (Ids& document : documents) {
      for (int count = 1 + dice.below(dice.below(9) == 0 ? 300 : 25); count > 0; --count) {
        text += static_cast<char>('a' + dice.below(26));
        document.push_back(text.back());
      }
      text += '\n';
      document.push_back(256);
    }
    const Ids expected =
        plain_best_fit(documents, static_cast<std::size_t>(length),
                       static_cast<std::size_t>(length * detail::rows_in_window()));
    const fs::path input = folder.with_file("in.txt", text);
    const Tokens rows =
        pack(input, {.tokenizer = TokenizerKind::bytes, .chunk_size = 97, .row_length = length});
    ASSERT_EQ(all_of(rows), expected) << seed;
    EXPECT_EQ(rows.documents(), std::ssize(documents));

    pack(input, {.tokenizer = TokenizerKind::bytes}, "plain");
    EXPECT_EQ(pack(folder / "plain", {.row_length = length}, "from_tokens").fingerprint(),
              rows.fingerprint());
  }
}

TEST_F(PackedRows, WasteUnderOnePercent) {
  Dice dice(1);
  std::string text;
  while (text.size() < 600'000)
    text.append(20 + dice.below(30U) * dice.below(30U) * dice.below(4U), 'a').append("\n");
  const Tokens rows = pack(folder.with_file("in.txt", text),
                           {.tokenizer = TokenizerKind::bytes, .row_length = 1025});
  EXPECT_LT(rows.size(), std::ssize(text) * 101 / 100);
}

TEST_F(PackedRows, LastIdsWithoutASeparatorGetOne) {
  const fs::path input = folder.with_file("in.bin", stored_as<int>({1, 9, 9, 2, 9, 3, 4, 5}));
  const PackOptions options{
      .separator = "9", .token_files = {.type = ElementType::i32}, .row_length = 6};
  EXPECT_EQ(all_of(pack(input, options)), (Ids{3, 4, 5, 9, 1, 9, 9, 2, 9, 9, 9, 9}));
}

TEST_F(PackedRows, PromptsAreMaskedWithTheirTemplate) {
  constexpr std::int64_t end = 256;
  PackOptions options{.tokenizer = TokenizerKind::bpe,
                      .tokenizer_file = folder.with_file("tokenizer.json", tokenizer_json({}, R"({
      "post_processor": {"type": "BertProcessing", "cls": ["", 1], "sep": ["", 256]}})")),
                      .field = "a",
                      .skip_bad_lines = true,
                      .prompt_field = "q"};
  const fs::path input = folder.with_file("in.jsonl", R"({"q": "p<|end|>", "a": "rs"}
      {"a": "t", "q": "u"}
      {"a": "no prompt"}
      {"q": "v", "a": ""})");
  const Tokens joined = pack(input, options, "joined");
  EXPECT_EQ(all_of(joined), (Ids{1, 'p', end, 'r', 's', end, 1, 'u', 't', end, 1, 'v', end}));
  EXPECT_EQ(mask_of(joined), (Ids{0, 0, 0, 1, 1, 1, 0, 0, 1, 1, 0, 0, 1}));
  EXPECT_TRUE(world().rank() != 0 || mentions(report.warnings.at(0), {"line 3", "no field 'q'"}));

  options.row_length = 7;
  const Tokens rows = pack(input, options);
  EXPECT_EQ(all_of(rows), (Ids{1, 'p', end, 'r', 's', end, end, 1, 'u', 't', end, 1, 'v', end}));
  EXPECT_EQ(mask_of(rows), (Ids{0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 0, 0, 1}));
  const Tokens again = pack(folder / "out", {.chunk_size = 4}, "again");
  EXPECT_EQ(again.fingerprint(), rows.fingerprint());
  EXPECT_EQ(mask_of(again), mask_of(rows));
  EXPECT_TRUE(fails_with(Kind::input, {"cannot be joined"}, [&] {
    open_tokens(world(), {folder / "out", folder / "joined"});
  }));

  tamper([&] {
    std::string mask = read_file(folder / "out/mask_0000000000.bin");
    mask.back() = 0;
    write_file(folder / "out/mask_0000000000.bin", mask);
  });
  EXPECT_TRUE(fails_with(Kind::damaged, {"mask_0000000000.bin"}, [&] { rows.verify(world()); }));
}

TEST_F(PackedRows, ASeparatorWithinAResponseEndsNothing) {
  constexpr std::int64_t end = 256;
  const fs::path tokenizer = folder.with_file("tokenizer.json", tokenizer_json({}));
  const fs::path input = folder.with_file("in.jsonl", R"({"q": "p", "text": "r<|end|>"}
      {"q": "u", "text": "a<|end|>b"})");
  const Tokens rows = pack(input, {.tokenizer = TokenizerKind::bpe,
                                   .tokenizer_file = tokenizer,
                                   .separator = "<|end|>",
                                   .prompt_field = "q",
                                   .row_length = 6});
  EXPECT_EQ(all_of(rows), (Ids{'u', 'a', end, 'b', end, end, 'p', 'r', end, end, end, end}));
  EXPECT_EQ(mask_of(rows), (Ids{0, 1, 2, 1, 1, 0, 0, 1, 1, 0, 0, 0}));
  EXPECT_EQ(pack(folder / "out", {.chunk_size = 5}, "again").fingerprint(), rows.fingerprint());
}

TEST_F(PackedRows, OptionsThatCannotWorkAreRefused) {
  const fs::path text = folder.with_file("in.txt", "a");
  const fs::path pairs = folder.with_file("in.jsonl", R"({"q": "a", "text": "b"})");
  const auto refuses = [&](const fs::path& input, const PackOptions& options, const char* words) {
    return fails_with(Kind::input, {words}, [&] { pack(input, options); });
  };
  EXPECT_TRUE(refuses(text, {.row_length = 1}, "row-length is 1"));
  EXPECT_TRUE(refuses(text,
                      {.tokenizer = TokenizerKind::bytes, .separator = "none", .row_length = 8},
                      "no separator"));
  EXPECT_TRUE(
      refuses(text, {.tokenizer = TokenizerKind::bytes, .prompt_field = "q"}, "plain text"));
  EXPECT_TRUE(refuses(pairs, {.prompt_field = "q"}, "cannot mask prompts"));
  EXPECT_TRUE(refuses(pairs, {.prompt_field = "text"}, "both 'text'"));
  EXPECT_TRUE(refuses(pairs, {.expression = "o200k"}, "no tiktoken file"));
  // Whether or not this build reads Parquet.
  EXPECT_TRUE(refuses(folder.with_file("in.parquet", "PAR1"), {}, "Parquet"));
}

}  // namespace
}  // namespace weft::test
