#include "weft/data/bpe.hpp"

#include "data/small_tokenizers.hpp"
#include "support/checks.hpp"
#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "weft/data/detail/tokenizers/encoder.hpp"

// tests/interop/test_tokenizers.py compares with the `tokenizers` library itself.
namespace weft::test {
namespace {

using detail::tokenizers::max_stretch_bytes;
using detail::tokenizers::Scanner;

class Bpe : public ::testing::Test {
 protected:
  void TearDown() override { max_stretch_bytes() = stretch; }

  [[nodiscard]] BpeTokenizer load(const std::string& json) const {
    write_file(folder / "tokenizer.json", json);
    return BpeTokenizer(folder.path());
  }

  const TemporaryFolder folder;
  const std::size_t stretch = max_stretch_bytes();
};

std::string pieces_of(std::string_view family, std::string text) {
  const std::size_t length = text.size();
  text.append(Scanner::slack, '\'');
  detail::tokenizers::Ends ends;
  Scanner::for_expression(Scanner::expression_named(family))
      .value()
      .cut({text.data(), length}, 0, ends);
  std::string joined;
  for (std::size_t start = 0; const std::size_t end : ends.all()) {
    joined.append(text, start, end - start).append("|");
    start = end;
  }
  return joined;
}

/// With "|" after each.
std::string matches_of(std::string_view expression, std::string_view text) {
  std::vector<detail::tokenizers::Range> matches;
  detail::tokenizers::Regex(expression).find_all(text, matches);
  std::string joined;
  for (const auto [begin, end] : matches)
    joined.append(text.substr(begin, end - begin)).append("|");
  return joined;
}

TEST(Pieces, FollowEachFamilysExpression) {
  const std::string text = "I'LL we've  12345(caf\u00e9)!\n\n \tx \n y  ";
  EXPECT_EQ(pieces_of("gpt2", text),
            "I|'|LL| we|'ve| | 12345|(|caf\u00e9|)!|\n\n |\t|x| \n| y|  |");
  EXPECT_EQ(pieces_of("llama3", text),
            "I|'LL| we|'ve| | |123|45|(caf\u00e9|)!\n\n| |\tx| \n| y|  |");
  EXPECT_EQ(pieces_of("cl100k", "a\n b\n "), "a|\n| b|\n |");
  EXPECT_EQ(pieces_of("qwen", "123"), "1|2|3|");
  EXPECT_EQ(pieces_of("o200k", "getHTTPName's;\n/x"), "get|HTTPName's|;\n/|x|");
}

TEST(Pieces, AreTheSameByBitsAsByPcre2) {
  const std::vector<std::string> parts{"a",
                                       "word",
                                       "Word",
                                       "ABC",
                                       "1",
                                       "12345",
                                       " ",
                                       " ",
                                       "   ",
                                       "\t",
                                       "\n",
                                       "\r\n",
                                       "'",
                                       "'s",
                                       "'Ll",
                                       "/",
                                       "!",
                                       ".,",
                                       std::string(70, ' '),
                                       "\x7f",
                                       "\u00e9",
                                       "\u0301",
                                       "\u00a0",
                                       "\u0663",
                                       "\U000105c0",
                                       "\u180e"};
  for_each_simd([&] {
    for (const char* family :
         {"gpt2", "llama3", "cl100k", "qwen", "qwen3.5", "o200k", "nemotron"}) {
      for (std::uint64_t seed = 0; seed < 60; ++seed) {
        Dice dice(seed);
        std::string text;
        for (int count = dice.below(400); count > 0; --count)
          text += parts[dice.below(parts.size() - (seed % 2) * 6)];
        ASSERT_EQ(pieces_of(family, text), matches_of(Scanner::expression_named(family), text))
            << family << ' ' << seed;
      }
    }
  });
}

TEST(Expressions, MeanWhatTheyDoToOniguruma) {
  EXPECT_EQ(matches_of("b{1,2}+", "bbbbb"), "bbbbb|");
  EXPECT_EQ(matches_of("[a-z&&[^b]]+", "abcd"), "a|cd|");
  EXPECT_EQ(matches_of("[^(a|[bc])]+", "xbyaz"), "x|y|z|");
  EXPECT_EQ(matches_of(R"(^\h|\w$)", "fz\ng\u0301\n"), "f|z|\u0301|");
  EXPECT_EQ(matches_of(R"(\p{Han}+|\u0041)", "\u8a9e\u3002\U0002ebf0A"), "\u8a9e|\U0002ebf0|A|");
  EXPECT_EQ(matches_of("x*", "axb"), "|x||");
}

TEST_F(Bpe, MergesAsAPlainModelDoes) {
  const std::vector<std::string> merges{"a b", "b a",   "a a",   "ab a",
                                        "c c", "ab ab", "aa ba", "cc c"};
  const BpeTokenizer tokenizer = load(tokenizer_json(merges));
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    std::vector<std::string> parts(1 + dice.below(seed % 2 == 0 ? 20U : 200U));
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

TEST_F(Bpe, OtherModelsAndTheirStages) {
  const BpeTokenizer llama = load(like_llama2);
  EXPECT_EQ(llama.encode("a b a!a??"), (Ids{4, 1, 5, 6, 2, 0}));
  EXPECT_EQ(llama.decode(Ids{4, 1, 5, 6}), "a b a!");

  const BpeTokenizer t5 = load(like_t5);
  EXPECT_EQ(t5.encode("ab a??  <m>a bb abb"), (Ids{1, 5, 4, 0, 7, 2, 1, 8, 1, 5, 3}));
  EXPECT_EQ(t5.decode(Ids{1, 5, 4}), "ab a");

  const BpeTokenizer bert = load(like_bert);
  EXPECT_EQ(bert.encode("\u00c1Bb!a\u4e16 abbbb ba"), (Ids{1, 4, 5, 6, 3, 7, 0, 0, 2}));
  EXPECT_EQ(bert.decode(Ids{4, 5, 6, 3}), "abb! a");
}

TEST_F(Bpe, TheLayoutOfVersionTwo) {
  const BpeTokenizer bytes = load(tokenizer_json({"a b", "\u0120 ab", "b c"}, R"({
    "version": "2.0", "model": {"byte_level": true}, "piece_normalizer": {"type": "PrefixSpace"},
    "pre_tokenizer": {"type": "Split", "pattern": {"Regex": {"pattern": "^ ?[ab]+|c", "syntax": "fancy_regex"}}},
    "added_tokens": [{"id": 259, "content": "<s>"}],
    "post_processor": {"type": "TemplateProcessing", "single": [{"ids": [259]}, {"seq": "A"}]}})"));
  EXPECT_EQ(bytes.encode("abbc<s>"), (Ids{259, 257, 'b', 'c', 259}));

  const BpeTokenizer words = load(R"({"version": "2.0",
    "piece_normalizer": {"type": "Metaspace", "replacement": "_", "whitespace_match": "any_unicode"},
    "model": {"type": "Unigram", "unk_id": 0, "vocab": [["?", 0], ["_a", -1], ["_", -1]]}})");
  EXPECT_EQ(words.encode("a \n a "), (Ids{1, 1}));
}

TEST_F(Bpe, RememberedPiecesOfAnyLengthKeepTheirIds) {
  const BpeTokenizer tokenizer = load(tokenizer_json({"a b", "ab ab", "\u0120 a"}));
  Dice dice(1);
  std::vector<std::string> words(300, " ");
  for (std::string& word : words) {
    for (int count = 1 + dice.below(dice.below(9) == 0 ? 1200 : 20); count > 0; --count)
      word += "ab"[dice.below(2)];
  }
  std::string text;
  Ids expected;
  for (int count = 0; count < 3000; ++count) {
    const std::string& word = words[dice.below(words.size())];
    text += word;
    std::ranges::copy(tokenizer.encode(word), std::back_inserter(expected));
  }
  EXPECT_TRUE(tokenizer.encode(text) == expected);
}

TEST_F(Bpe, ATiktokenFileNeedsItsExpression) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string ranks;
  for (std::size_t byte = 0; byte < 256; ++byte)
    ranks += std::string{digits[byte / 4], digits[byte % 4 * 16]} + "== " + std::to_string(byte) +
             "\r\n";
  ranks += "MTI= 256\n\nMTIzNA== 257\nMzQ= 258\n";  // 12, 1234 and 34
  const fs::path path = write_file(folder / "mine.tiktoken", "\ufeff" + ranks);
  EXPECT_EQ(BpeTokenizer(path, "GPT2").encode("12345<|endoftext|>"), (Ids{257, '5', 259}));
  const BpeTokenizer named(write_file(folder / "cl100k_base.tiktoken", ranks));
  EXPECT_EQ(named.encode("12345"), (Ids{256, '3', '4', '5'}));
  EXPECT_EQ(named.eos(), 259);
  EXPECT_TRUE(fails_with(Kind::input, {"mine.tiktoken", "cl100k, o200k"},
                         [&] { (void)BpeTokenizer(path); }));
  for (const char* line : {"MTI 12x", "M!I= 300", "QUFB 256", "MTI= 300"}) {
    write_file(path, ranks + line);
    EXPECT_TRUE(fails_with(Kind::input, {"mine.tiktoken", "line 261"},
                           [&] { (void)BpeTokenizer(path, "qwen"); }));
  }
}

TEST_F(Bpe, ALongTextIsCutOnlyWhereItMakesNoDifference) {
  const std::vector<std::string> parts{"a", "b",      " ",      " ",      "\n",
                                       "1", "'s",     "'",      "!",      "<|end|>",
                                       "e", "\u0301", "\u0958", "\u4e16", "\u3002"};
  const std::vector<std::string> merges{"a b",           "1 1",      "' s",      "! !", "\u0120 a",
                                        "\u0120 \u0120", "! \u010a", "\u00bc !", "a 1", "a !"};
  for (const std::string& changes :
       {std::string("{}"), llama3_splitting(), std::string(like_llama2), std::string(like_t5),
        std::string(like_bert)}) {
    const BpeTokenizer tokenizer = load(
        changes.find("vocab") == std::string::npos ? tokenizer_json(merges, changes) : changes);
    for (std::uint64_t seed = 0; seed < 50; ++seed) {
      Dice dice(seed);
      std::string text;
      for (int count = 1; count < 600; ++count)
        text += count % 8 == 0 ? "zz.y." : parts[dice.below(parts.size())];
      max_stretch_bytes() = stretch;
      const Ids whole = tokenizer.encode(text);
      max_stretch_bytes() = 64;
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

TEST_F(Bpe, WhatIsUnknownIsRefusedByName) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"model": {"type": "Morphemes"}})", "the model 'Morphemes'"},
      {R"({"model": {"type": "WordPiece"}})", "unk_token"},
      {R"({"model": {"dropout": 0.1}})", "dropout"},
      {R"({"model": {"vocab": {"q": 4000000000}}})", "4000000000"},
      {R"({"model": {"merges": ["x yz"]}})", "'yz'"},
      {R"({"model": null})", "is not a tokenizer.json"},
      {R"({"normalizer": {"type": "Uppercase"}})", "Uppercase"},
      {R"({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////w=="}})",
       "cut short"},
      {R"({"pre_tokenizer": {"type": "UnicodeScripts"}})", "UnicodeScripts"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "(a"}}})", "'(a' (missing"},
      {R"({"post_processor": {"type": "Shouting"}})", "Shouting"},
      {R"({"added_tokens": [{"id": 300, "content": "<m>"}]})", "makes it 256"}};
  for (const auto& refused : cases) {
    EXPECT_TRUE(fails_with(Kind::input, {"tokenizer.json", refused.second},
                           [&] { (void)load(tokenizer_json({}, refused.first)); }));
  }
  const BpeTokenizer encodes = load(tokenizer_json({}, R"({"decoder": {"type": "CTC"}})"));
  EXPECT_TRUE(fails_with(Kind::input, {"decoder 'CTC'"}, [&] { (void)encodes.decode(Ids{1}); }));
  EXPECT_TRUE(fails_with(Kind::input, {"line 2"}, [&] { (void)load("{\n,"); }));
  EXPECT_TRUE(fails_with(Kind::input, {"32 levels"}, [&] { (void)load(std::string(99, '[')); }));
}

}  // namespace
}  // namespace weft::test
