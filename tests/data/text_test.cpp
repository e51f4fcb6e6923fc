#include <nlohmann/json.hpp>

#include "support/checks.hpp"
#include "support/ranks.hpp"
#include "weft/data/detail/text/json/json_lines.hpp"
#include "weft/data/detail/text/utf8_sanitizer.hpp"

namespace weft::test {
namespace {

using Json = nlohmann::json;

std::string split(std::string_view text, TokenizerKind tokenizer) {
  std::string joined;
  for (const std::string& token : tokenize(text, tokenizer))
    joined.append(joined.empty() ? "" : " ").append(token);
  return joined;
}

TEST(Splitter, WordsAreLowerCasedLettersOfAnyScript) {
  const auto words = [](std::string_view text) { return split(text, TokenizerKind::words); };
  EXPECT_EQ(words("The King's 2nd_son, O.K."), "the king s nd son o k");
  EXPECT_EQ(words("CAF\u00c9 cafe\u0301 CAFE\u0301"), "caf\u00e9 caf\u00e9 caf\u00e9");
  EXPECT_EQ(words("\u041c\u0418\u0420\u2014\u4e16\u754c\u3002"), "\u043c\u0438\u0440 \u4e16\u754c");
  EXPECT_EQ(words("\u039f\u03a3\u039f\u03a3"), "\u03bf\u03c3\u03bf\u03c2");
  EXPECT_EQ(words("\u0939\u093f\u0902\u0926\u0940"), "\u0939\u093f\u0902\u0926\u0940");
  EXPECT_EQ(words("hy\u00adphen \ufeffmark no\u00a0break"), "hyphen mark no break");
  EXPECT_EQ(words("123 ... \U0001F600 na\xefve"), "na ve");
  EXPECT_EQ(words(std::string(1025, 'x') + " " + std::string(1024, 'y')), std::string(1024, 'y'));
}

TEST(Splitter, WhitespaceTokensStayAsTheyAre) {
  EXPECT_EQ(
      split(" SKU-17\tsku-17  0042\u00a0\u00c9,x\n\ufeff7 x\xe2\x82", TokenizerKind::whitespace),
      "SKU-17 sku-17 0042 \u00c9,x 7 x\ufffd\ufffd");
}

TEST(TokenizerKind, NamesAreReadInAnyCase) {
  EXPECT_EQ(tokenizer_named("WhiteSpace"), TokenizerKind::whitespace);
  EXPECT_EQ(documents_named("PARAGRAPH"), Documents::paragraph);
  EXPECT_TRUE(
      fails_with(Kind::input, {"'gpt'", "words, whitespace"}, [] { tokenizer_named("gpt"); }));
}

/// Each document, with "|" after it.
struct Transcript final : detail::DocumentSink {
  void add(std::string_view part, std::int64_t /*line*/) override { open += part; }
  void end_document(std::int64_t /*line*/) override {
    if (!open.empty()) text += std::exchange(open, "") + '|';
  }
  void drop_document() override { open.clear(); }

  std::string open;
  std::string text;
};

template <class Scanner>
void feed(Scanner& scanner, std::string_view text, std::size_t part_size) {
  detail::Utf8Sanitizer sanitizer;
  for (std::size_t at = 0; at < text.size(); at += part_size)
    scanner.feed(sanitizer.sanitize(text.substr(at, part_size)));
  scanner.feed(sanitizer.finish());
}

TEST(Documents, EndWhereAskedHoweverTheTextComes) {
  for (std::size_t part_size = 1; part_size < 9; ++part_size) {
    const auto documents = [&](Documents unit) {
      Transcript transcript;
      detail::TextScanner scanner(unit, transcript, false);
      feed(scanner, "\n \n a b \n\ufeffc\u4e16\xe2\x82\n \t\n\ne\n\n", part_size);
      transcript.end_document(0);
      return transcript.text;
    };
    EXPECT_EQ(documents(Documents::line), " a b |c\u4e16\ufffd\ufffd|e|");
    EXPECT_EQ(documents(Documents::paragraph), " a b \nc\u4e16\ufffd\ufffd|e|");
    EXPECT_EQ(documents(Documents::file), " a b \nc\u4e16\ufffd\ufffd\n \t\n\ne|");
  }
}

/// The documents, and the faults in brackets.
std::string scan_json(std::string_view text, std::size_t part_size = 1000) {
  Transcript transcript;
  detail::JsonLinesScanner scanner(
      "text", transcript, [&](std::int64_t line, const std::string& fault) {
        transcript.text += "[" + std::to_string(line) + ": " + fault + "]";
      });
  feed(scanner, text, part_size);
  scanner.finish();
  return transcript.text;
}

TEST(JsonLines, FaultsAreNamed) {
  EXPECT_EQ(scan_json("\n{\"id\": 1, \"body\": {\"text\": \"a\"}}"),
            "[2: it has no field 'text' (it has: 'id', 'body')]");
  EXPECT_EQ(scan_json(R"({"text": null})"), "[1: its field 'text' is not a string]");
  EXPECT_EQ(scan_json("{\"text\": \"a\n{\"text\": \"b\"}"),
            "[1: it ends in the middle of an object]b|");
  EXPECT_EQ(scan_json(R"({"text": "a",})"), "[1: byte 14, '}', is not valid JSON there]");
  EXPECT_EQ(scan_json(R"(["a"])"), "[1: it is not a JSON object]");
  EXPECT_EQ(scan_json(R"({"a": )" + std::string(600, '[')), "[1: it nests over 512 levels deep]");
  EXPECT_EQ(scan_json(R"({"text": "\ud83dx\ude00", "score": NaN})"), "\ufffdx\ufffd|");
}

TEST(JsonLines, LongStringsAreDecodedAsAJsonLibraryDoes) {
  const std::vector<std::string> parts{
      "plain text ", std::string(61, 'x'), "\n", "\"", "\\", "/", "\t\b\f\r", "\x01", "\u00e9",
      "\u4e16",      "\U0001F600"};
  for_each_simd([&] {
    for (std::uint64_t seed = 0; seed < 100; ++seed) {
      Dice dice(seed);
      std::string text = "a";
      for (int count = dice.below(80); count > 0; --count) text += parts[dice.below(parts.size())];
      const std::string line =
          Json{{"text", text}, {"url", std::string(99, 'u')}}.dump(-1, ' ', seed % 2 == 0);
      const std::string expected = text + '|';
      ASSERT_EQ(scan_json(std::string(line).append("\n").append(line), 50 + 9 * seed),
                expected + expected);
    }
    for (const char* fault : {"\t", "\\x", "\\u12g4", "\\u+123"}) {
      EXPECT_TRUE(mentions(scan_json(R"({"text": "abc)" + (fault + std::string(99, 'x')) + "\"}"),
                           {"not valid JSON"}));
    }
  });
}

TEST(JsonLines, AgreesWithAJsonLibraryOnDamagedLines) {
  const std::string whole =
      R"({"text": "first", "n": [-0.5e+10, 1234, 0, true, null, {}, [], {"text": 1}], )"
      R"("t\u0065xt": "a\"\\\/\n\u00e9\ud83d\ude00 z", "end": false})";
  int valid = 0;
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    Dice dice(seed);
    std::string line = whole;
    for (int edit = dice.below(3); edit > 0; --edit) {
      line.replace(dice.below(line.size()), dice.below(3U), dice.below(2U),
                   "{}[]\",:\\ 0e-.\tu"[dice.below(15)]);
    }
    const Json json = Json::parse(line, nullptr, false);
    const std::string found = scan_json(line, 1 + seed % 40);
    if (json.is_object() && json.value("text", Json()).is_string()) {
      ++valid;
      ASSERT_EQ(found, json["text"].get<std::string>() + '|') << line;
    } else if (line.find(R"(\ud83d\ude00)") != std::string::npos &&
               line.find("e+10,") != std::string::npos) {
      ASSERT_TRUE(found.starts_with("[1: "))
          << line;  // the library also refuses half pairs and huge numbers
    }
  }
  EXPECT_GT(valid, 1000);
  EXPECT_LT(valid, 2500);
}

}  // namespace
}  // namespace weft::test
