#include "weft/data/detail/splitter.hpp"

#include "support/checks.hpp"

namespace weft::test {
namespace {

/// The tokens joined by spaces, with "|" for the end of a document.
std::string split(std::string_view text, Tokenizer tokenizer, Documents documents = Documents::line,
                  std::size_t piece_size = 1000) {
  std::string joined;
  detail::Splitter splitter(tokenizer, documents, [&](std::string_view token) {
    joined += joined.empty() ? "" : " ";
    joined += token.empty() ? "|" : token;
  });
  for (std::size_t at = 0; at < text.size(); at += piece_size) {
    splitter.feed(text.substr(at, piece_size));
  }
  splitter.finish();
  return joined;
}

TEST(Splitter, WordsAreLowerCasedLettersOfAnyScript) {
  const auto words = [](std::string_view text) { return split(text, Tokenizer::words); };
  EXPECT_EQ(words("The King's 2nd_son, O.K."), "the king s nd son o k |");
  EXPECT_EQ(words("CAF\u00c9 cafe\u0301 CAFE\u0301"), "caf\u00e9 caf\u00e9 caf\u00e9 |");
  EXPECT_EQ(words("\u041c\u0418\u0420\u2014\u4e16\u754c\u3002"),
            "\u043c\u0438\u0440 \u4e16\u754c |");
  EXPECT_EQ(words("\u039f\u03a3\u039f\u03a3"), "\u03bf\u03c3\u03bf\u03c2 |");
  EXPECT_EQ(words("\u0939\u093f\u0902\u0926\u0940"), "\u0939\u093f\u0902\u0926\u0940 |");
  EXPECT_EQ(words("hy\u00adphen \ufeffmark no\u00a0break"), "hyphen mark no break |");
  EXPECT_EQ(words("123 ... \U0001F600"), "");
}

TEST(Splitter, WhitespaceTokensStayAsTheyAre) {
  EXPECT_EQ(split(" SKU-17\tsku-17  0042\u00a0\u00c9,x\n\ufeff7", Tokenizer::whitespace),
            "SKU-17 sku-17 0042 \u00c9,x | 7 |");
}

TEST(Splitter, DocumentsEndWhereAsked) {
  constexpr std::string_view text = "\n\na b\nc\n1913\nd\n \t\n\ne";
  EXPECT_EQ(split(text, Tokenizer::words, Documents::line), "a b | c | d | e |");
  EXPECT_EQ(split(text, Tokenizer::words, Documents::paragraph), "a b c d | e |");
  EXPECT_EQ(split(text, Tokenizer::words, Documents::file), "a b c d e |");
}

TEST(Splitter, InvalidBytesAndOverlongTokensAreCounted) {
  EXPECT_EQ(split("na\xefve", Tokenizer::words), "na ve |");
  EXPECT_EQ(split("na\xefve x\xe2\x82", Tokenizer::whitespace), "na\ufffdve x\ufffd\ufffd |");

  int tokens = 0;
  detail::Splitter splitter(Tokenizer::words, Documents::file,
                            [&](std::string_view token) { tokens += token.empty() ? 0 : 1; });
  splitter.feed("ok\n\xff\xfe\n" + std::string(1025, 'x') + " " + std::string(1024, 'y'));
  splitter.finish();
  EXPECT_EQ(tokens, 2);
  EXPECT_EQ(splitter.invalid_bytes().count, 2);
  EXPECT_EQ(splitter.invalid_bytes().first_line, 2);
  EXPECT_EQ(splitter.long_tokens().count, 1);
  EXPECT_EQ(splitter.long_tokens().first_line, 3);
}

TEST(Splitter, WhereThePiecesEndDoesNotMatter) {
  const std::vector<std::string> parts{
      "a", "Z", " ", "\n", "\u00c9", "\u0301", "\u4e16", "\U0001F600", "\xff", "\xe2\x82", "7"};
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    Dice dice(seed);
    std::string text;
    for (int count = 0; count < 40; ++count) text += parts[dice.below(parts.size())];
    for (const Tokenizer tokenizer : {Tokenizer::words, Tokenizer::whitespace}) {
      EXPECT_EQ(split(text, tokenizer, Documents::paragraph, 1 + seed % 5),
                split(text, tokenizer, Documents::paragraph));
    }
  }
}

TEST(Tokenizer, NamesAreReadInAnyCase) {
  EXPECT_EQ(tokenizer_named("WhiteSpace"), Tokenizer::whitespace);
  EXPECT_EQ(documents_named("PARAGRAPH"), Documents::paragraph);
  EXPECT_TRUE(
      fails_with(Kind::input, {"'bpe'", "words, whitespace"}, [] { tokenizer_named("bpe"); }));
  EXPECT_EQ(tokenize("Two\nWords!", Tokenizer::words), (std::vector<std::string>{"two", "words"}));
}

}  // namespace
}  // namespace weft::test
