#include <nlohmann/json.hpp>

#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "weft/core/detail/io/input/byte_reader.hpp"
#include "weft/data/bpe.hpp"
#include "weft/data/detail/tokenizers/encoder.hpp"
#include "weft/data/pack.hpp"

// How ranks share the packing, with pieces so small that every kind of boundary comes up.
namespace weft::test {
namespace {

using Texts = std::vector<std::string>;

class Sharing : public ::testing::Test {
 protected:
  Sharing() { detail::piece_bytes() = 32; }
  void TearDown() override {
    detail::piece_bytes() = piece;
    detail::tokenizers::max_stretch_bytes() = stretch;
  }

  /// On all ranks; and then on one, which must give the same files and warnings.
  PackReport pack(const std::vector<fs::path>& inputs, const PackOptions& options) {
    tamper([&] {
      fs::remove_all(out);
      fs::remove_all(folder / "alone");
    });
    PackReport report = pack_dataset(world(), inputs, out, options);
    on_first_ranks(1, [&](const Communicator& alone) {
      EXPECT_EQ(pack_dataset(alone, inputs, folder / "alone", options).warnings, report.warnings);
      EXPECT_TRUE(contents_of(folder / "alone") == contents_of(out));
    });
    return report;
  }

  [[nodiscard]] std::string unpacked() const {
    const Tokens tokens = open_tokens(world(), {out});
    tokens.verify(world());
    return tokens.decode(all_of(tokens));
  }

  const std::int64_t piece = detail::piece_bytes();
  const std::size_t stretch = detail::tokenizers::max_stretch_bytes();
  const SharedFolder folder;
  const fs::path out = folder / "out";
  const fs::path tokenizer = folder.with_file(
      "tokenizer.json", tokenizer_json({"a b", "\u0120 ab", "\u0120 \u0120", ". \u010a", "ab ab"},
                                       llama3_splitting()));
};

/// No line of it is blank.
std::string random_document(Dice& dice, bool has_lines) {
  const Texts parts{"ab",
                    "ab ",
                    " ",
                    "rare",
                    "Z z",
                    ".",
                    "\u00e9",
                    "\U0001F600",
                    "7",
                    "<|end|>",
                    has_lines ? "\nx" : "x"};
  std::string text = "ab";
  for (int count = dice.below(2) == 0 ? dice.below(8) : dice.below(150); count > 0; --count) {
    text += parts[dice.below(parts.size())];
  }
  return text;
}

/// As some editor or tool would save it.
std::string saved_somehow(Dice& dice, std::string text) {
  if (dice.below(2) == 0) text += dice.below(2) == 0 ? "\n" : "\n \n\n";
  if (dice.below(2) == 0) {
    for (std::size_t at = 0; (at = text.find('\n', at)) != std::string::npos; at += 2)
      text.insert(at, 1, '\r');
  }
  const int encoding = dice.below(4);
  if (encoding == 0) text = "\ufeff" + text;
  if (encoding == 1) {
    const std::u16string wide = u"\ufeff" + fs::path(text).u16string();
    text.assign(reinterpret_cast<const char*>(wide.data()), 2 * wide.size());
  }
  const int packing = dice.below(4);
  if (packing == 0) return gzipped(text);
  return packing == 1 ? zstd_compressed(text) : text;
}

std::string plainly_packed(const Texts& documents, TokenizerKind kind) {
  std::map<std::string, int> counts;
  for (const std::string& document : documents) {
    for (const std::string& word : tokenize(document, kind)) ++counts[word];
  }
  std::string text;
  for (const std::string& document : documents) {
    for (const std::string& word : tokenize(document, kind))
      text += counts[word] >= 2 ? word + ' ' : "";
    if (text.ends_with(' ')) text.back() = '\n';
  }
  return text;
}

std::string random_file(Dice& dice, bool is_json, Documents unit, Texts& documents) {
  std::string text;
  const int count = !is_json && unit == Documents::file ? 1 : 1 + dice.below(8);
  for (int index = 0; index < count; ++index) {
    const std::string& document =
        documents.emplace_back(random_document(dice, is_json || unit != Documents::line));
    if (index > 0) text += unit == Documents::paragraph || dice.below(4) == 0 ? "\n\n" : "\n";
    text += is_json
                ? nlohmann::json{{"id", index}, {"text", document}}.dump(-1, ' ', index % 2 == 0)
                : document;
  }
  return saved_somehow(dice, text);
}

TEST_F(Sharing, AnyInputOnAnyRanksGivesWhatAPlainModelDoes) {
  const BpeTokenizer bpe(tokenizer);
  for (std::uint64_t seed = 0; seed < 72; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    PackOptions options{.tokenizer = static_cast<TokenizerKind>(seed % 4),
                        .documents = static_cast<Documents>(seed % 3),
                        .min_count = 2,
                        .chunk_size = dice.below(std::int64_t{3}) * (60 + dice.below(100))};
    Texts documents{"ab ab"};
    std::vector inputs{folder.with_file("first", "ab ab"), folder.with_file("empty", "")};
    for (int file = dice.below(2); file < 2; ++file) {
      const bool is_json = dice.below(3) == 0;
      inputs.push_back(folder.with_file(std::to_string(file) + (is_json ? ".JSONL" : ".txt"),
                                        random_file(dice, is_json, options.documents, documents)));
    }
    if (options.tokenizer == TokenizerKind::bpe) {
      options.tokenizer_file = tokenizer;
      options.separator = "<|end|>";
    }
    const PackReport report = pack(inputs, options);
    EXPECT_TRUE(pack_dataset(world(), inputs, out, options).reused);
    if (options.tokenizer < TokenizerKind::bytes) {
      EXPECT_EQ(unpacked(), plainly_packed(documents, options.tokenizer));
      continue;
    }
    Ids expected;
    for (const std::string& document : documents) {
      for (const char byte : options.tokenizer == TokenizerKind::bytes ? document : "")
        expected.push_back(static_cast<unsigned char>(byte));
      if (options.tokenizer == TokenizerKind::bpe)
        std::ranges::copy(bpe.encode(document), std::back_inserter(expected));
      expected.push_back(report.separator.value());
    }
    EXPECT_EQ(all_of(open_tokens(out)), expected);
    EXPECT_EQ(report.documents, std::ssize(documents));
  }
}

TEST_F(Sharing, FaultsAreCountedWithTheirLineInTheWholeFile) {
  std::string lines;
  for (int line = 1; line <= 100; ++line) {
    if (line == 80) lines += R"({"text": ")" + std::string(70'000, 'x') + "\" oops}";
    if (line == 91) lines += "{\"text\": \"caf\xe9\"}";
    lines += line == 80 || line == 91 ? "\n" : "{\"text\": \"ab\"}\n";
    if (line == 10) lines += R"({"text": "", "pad": ")" + std::string(200'000, 'y') + "\"}\n";
  }
  const fs::path input = folder.with_file("in.jsonl.zst", zstd_compressed(lines));
  for (const fs::path& path : {input, folder.with_file("in.jsonl", lines)}) {
    EXPECT_TRUE(fails_with(Kind::input, {"in.jsonl", "line 81: byte 70013, 'o'", "skip-bad-lines"},
                           [&] { pack({path}, {.tokenizer = TokenizerKind::bytes}); }));
    const PackReport report =
        pack({path}, {.tokenizer = TokenizerKind::bytes, .skip_bad_lines = true});
    EXPECT_EQ(report.tokens, 98 * 3 + 5);
    EXPECT_EQ(report.skipped_lines, 1);
    EXPECT_EQ(report.invalid_bytes, 1);
    if (world().rank() != 0) continue;
    EXPECT_TRUE(mentions(report.warnings.at(0), {"not UTF-8", "1 in all, the first on line 92"}));
    EXPECT_TRUE(mentions(report.warnings.at(1), {"bad lines", "line 81: byte"}));
  }
  EXPECT_TRUE(fails_with(Kind::input, {"no text in", "no field 'body' (it has: 'text')"},
                         [&] { pack({input}, {.field = "body", .skip_bad_lines = true}); }));
}

TEST_F(Sharing, TextWithNoEndOfAWordIsCutAlikeOnAnyRanks) {
  detail::tokenizers::max_stretch_bytes() = 101;
  std::string text;
  for (int count = 1; count < 1500; ++count) text += count % 170 == 0 ? " " : "ab";
  const PackReport report =
      pack({folder.with_file("in", text)},
           {.tokenizer = TokenizerKind::bpe, .tokenizer_file = tokenizer, .separator = "none"});
  EXPECT_EQ(unpacked(), text);
  EXPECT_EQ(report.separator, std::nullopt);
  if (world().rank() == 0) {
    EXPECT_TRUE(mentions(report.warnings.at(0), {"101 bytes", "26 in all"}));
  }
}

TEST_F(Sharing, FoldersAreWalkedInOrderWithoutStrayFiles) {
  tamper([&] { fs::create_directories(folder / "in/b"); });
  for (const char* name : {"c", "a", "b/z", ".hidden"}) {
    (void)folder.with_file("in/" + std::string(name) + ".ndjson",
                           R"({"text": ")" + std::string(name) + "\"}");
  }
  (void)folder.with_file("in/README.md", "About this corpus");
  const PackOptions options{.tokenizer = TokenizerKind::bytes};
  const PackReport report = pack({folder / "in"}, options);
  EXPECT_EQ(unpacked(), "a\nb/z\nc\n");
  if (world().rank() == 0) {
    EXPECT_TRUE(mentions(report.warnings.at(0), {"left out", "README.md"}));
  }
  pack_dataset(world(), {folder / "in"}, folder / "in/packed", options);
  EXPECT_TRUE(pack_dataset(world(), {folder / "in"}, folder / "in/packed", options).reused);
}

TEST_F(Sharing, TokenFilesArePackedAsTheyAre) {
  const std::vector inputs{folder.with_file("a.bin", stored_as<int>(counting(100))),
                           folder.with_file("b.bin", stored_as<int>({70'000, 5}))};
  const PackOptions options{
      .separator = "5", .token_files = {.type = ElementType::i32}, .chunk_size = 40};
  const PackReport report = pack(inputs, options);
  EXPECT_EQ(all_of(open_tokens(out)), all_of(open_tokens(world(), inputs, options.token_files)));
  EXPECT_EQ(report.id_count, 70'001);
  EXPECT_EQ(report.documents, 2);
  pack_dataset(world(), {out}, folder / "again", {.chunk_size = 7});
  EXPECT_EQ(open_tokens(folder / "again").fingerprint(), open_tokens(out).fingerprint());
  EXPECT_TRUE(fails_with(Kind::input, {"has tokens", "is text"}, [&] {
    pack_dataset(world(), {out, tokenizer}, folder / "mixed");
  }));
}

TEST_F(Sharing, TheSeparatorIsNeverGuessed) {
  const fs::path input = folder.with_file("in", "ab\n");
  PackOptions options{.tokenizer = TokenizerKind::bpe, .tokenizer_file = folder.path()};
  EXPECT_TRUE(fails_with(Kind::input, {"give a separator"}, [&] { pack({input}, options); }));
  (void)folder.with_file("tokenizer_config.json", R"({"eos_token": "<|end|>"})");
  pack({input}, options);
  EXPECT_EQ(unpacked(), "ab<|end|>");
  tamper([&] { write_file(out / "tokenizer.json", tokenizer_json({})); });
  EXPECT_TRUE(fails_with(Kind::damaged, {"tokenizer.json", "checksum"}, [&] { (void)unpacked(); }));
  options.separator = "262";
  EXPECT_TRUE(fails_with(Kind::input, {"'262'", "up to 261"}, [&] { pack({input}, options); }));
}

}  // namespace
}  // namespace weft::test
