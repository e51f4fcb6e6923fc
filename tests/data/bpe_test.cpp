#include "weft/data/bpe.hpp"

#include "support/checks.hpp"
#include "support/tokens.hpp"
#include "weft/data/detail/text/bpe_encoder.hpp"

// tests/interop/test_tokenizers.py compares with the `tokenizers` library itself.
namespace weft::test {
namespace {

using detail::Pattern;

class Bpe : public ::testing::Test {
 protected:
  void TearDown() override { detail::max_stretch_bytes() = stretch; }

  [[nodiscard]] BpeTokenizer load(const std::string& json) const {
    write_file(folder / "tokenizer.json", json);
    return BpeTokenizer(folder.path());
  }

  const TemporaryFolder folder;
  const std::size_t stretch = detail::max_stretch_bytes();
};

std::string pieces_of(Pattern pattern, std::string_view text) {
  std::string joined;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    end = detail::Pieces(pattern, text).end_of(start);
    joined.append(text.substr(start, end - start)).append("|");
  }
  return joined;
}

TEST(Pieces, FollowEachFamilysExpression) {
  constexpr std::string_view text = "I'LL we've  12345(caf\u00e9)!\n\n \tx \n y  ";
  EXPECT_EQ(pieces_of(Pattern::gpt2, text),
            "I|'|LL| we|'ve| | 12345|(|caf\u00e9|)!|\n\n |\t|x| \n| y|  |");
  EXPECT_EQ(pieces_of(Pattern::llama3, text),
            "I|'LL| we|'ve| | |123|45|(caf\u00e9|)!\n\n| |\tx| \n| y|  |");
  EXPECT_EQ(pieces_of(Pattern::qwen, "123"), "1|2|3|");
}

TEST_F(Bpe, MergesAsAPlainModelDoes) {
  const std::vector<std::string> merges{"a b", "b a",   "a a",   "ab a",
                                        "c c", "ab ab", "aa ba", "cc c"};
  const BpeTokenizer tokenizer = load(tokenizer_json(merges));
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    std::vector<std::string> parts(1 + dice.below(100U));
    std::string text;
    for (std::string& part : parts) text += part = std::string(1, "aabc"[dice.below(4)]);
    while (true) {
      std::pair best(merges.end(), parts.end());
      for (auto part = parts.begin(); part + 1 != parts.end(); ++part) {
        best = std::min(best, std::pair(std::ranges::find(merges, part[0] + " " + part[1]), part));
      }
      if (best.first == merges.end()) break;
      *best.second += best.second[1];
      parts.erase(best.second + 1);
    }
    Ids expected;
    for (const std::string& part : parts) expected.push_back(tokenizer.id_of(part).value());
    ASSERT_EQ(tokenizer.encode(text), expected) << text;
    ASSERT_EQ(tokenizer.decode(expected), text);
  }
}

TEST_F(Bpe, AddedTokensTemplatesAndWholePieces) {
  const BpeTokenizer tokenizer = load(tokenizer_json({}, R"({
    "normalizer": {"type": "NFC"}, "truncation": {"max_length": 2},
    "model": {"ignore_merges": true, "vocab": {"whole": 256}},
    "added_tokens": [{"id": 257, "content": "<s>"}, {"id": 258, "content": "  ", "normalized": true},
                     {"id": 259, "content": "   ", "normalized": true}],
    "post_processor": {"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [257]}},
                       "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]}})"));
  EXPECT_EQ(tokenizer.encode("a    b<s>whole"), (Ids{257, 'a', 259, ' ', 'b', 257, 256}));
  EXPECT_EQ(tokenizer.decode(tokenizer.encode("e\u0301\xff", {.with_template = false})),
            "\u00e9\ufffd");
  EXPECT_TRUE(
      fails_with(Kind::input, {"id 260", "0 to 259"}, [&] { (void)tokenizer.decode(Ids{260}); }));
}

TEST_F(Bpe, ALongTextIsCutOnlyWhereItMakesNoDifference) {
  const std::vector<std::string> parts{"a", "b",      " ",      " ",      "\n",
                                       "1", "'s",     "'",      "!",      "<|end|>",
                                       "e", "\u0301", "\u0958", "\u4e16", "\u3002"};
  const std::vector<std::string> merges{"a b",           "1 1",      "' s",      "! !", "\u0120 a",
                                        "\u0120 \u0120", "! \u010a", "\u00bc !", "a 1", "a !"};
  for (const std::string& changes : {std::string("{}"), llama3_splitting()}) {
    const BpeTokenizer tokenizer = load(tokenizer_json(merges, changes));
    for (std::uint64_t seed = 0; seed < 50; ++seed) {
      Dice dice(seed);
      std::string text;
      for (int count = 1; count < 600; ++count)
        text += count % 8 == 0 ? "zz." : parts[dice.below(parts.size())];
      detail::max_stretch_bytes() = stretch;
      const Ids whole = tokenizer.encode(text);
      detail::max_stretch_bytes() = 64;
      ASSERT_EQ(tokenizer.encode(text), whole) << seed;
    }
  }
}

TEST_F(Bpe, TheEndOfTextComesFromTheConfiguration) {
  const BpeTokenizer tokenizer = load("\xef\xbb\xbf" + tokenizer_json({}));
  const auto eos_after = [&](const char* name, const char* json) {
    write_file(folder / name, json);
    return tokenizer.eos();
  };
  EXPECT_EQ(eos_after("tokenizer_config.json", R"({"eos_token": null})"), std::nullopt);
  EXPECT_EQ(eos_after("config.json", R"({"eos_token_id": 3})"), 3);
  EXPECT_EQ(eos_after("generation_config.json", R"({"eos_token_id": [5, 6]})"), 5);
  EXPECT_EQ(eos_after("tokenizer_config.json", R"({"eos_token": {"content": "<|end|>"}})"), 256);
  EXPECT_EQ(eos_after("tokenizer_config.json", R"({"eos_token": "a"})"), 'a');
  EXPECT_TRUE(fails_with(Kind::input, {"tokenizer_config.json", "</s>"},
                         [&] { eos_after("tokenizer_config.json", R"({"eos_token": "</s>"})"); }));
}

TEST_F(Bpe, OtherKindsAreRefusedByName) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"model": {"type": "WordPiece"}})", "WordPiece"},
      {R"({"model": {"type": "Unigram"}})", "Unigram"},
      {R"({"model": {"byte_fallback": true}})", "SentencePiece"},
      {R"({"model": {"dropout": 0.1}})", "dropout"},
      {R"({"model": {"vocab": {"q": null}}})", "without the byte 113"},
      {R"({"model": {"vocab": {"q": 4000000000}}})", "4000000000"},
      {R"({"model": {"merges": ["x yz"]}})", "'yz'"},
      {R"({"model": null})", "is not a tokenizer.json"},
      {R"({"normalizer": {"type": "Lowercase"}})", "Lowercase"},
      {R"({"pre_tokenizer": {"type": "Metaspace"}})", "Metaspace"},
      {R"({"pre_tokenizer": {"add_prefix_space": true}})", "add_prefix_space"},
      {R"({"post_processor": {"type": "RobertaProcessing"}})", "RobertaProcessing"},
      {R"({"added_tokens": [{"id": 256, "content": "<m>", "lstrip": true}]})", "lstrip"},
      {R"({"added_tokens": [{"id": 300, "content": "<m>"}]})", "makes it 256"}};
  for (const auto& refused : cases) {
    EXPECT_TRUE(fails_with(Kind::input, {"tokenizer.json", refused.second},
                           [&] { (void)load(tokenizer_json({}, refused.first)); }));
  }
  EXPECT_TRUE(fails_with(Kind::input, {"line 2"}, [&] { (void)load("{\n,"); }));
  EXPECT_TRUE(fails_with(Kind::input, {"32 levels"}, [&] { (void)load(std::string(99, '[')); }));
}

}  // namespace
}  // namespace weft::test
