#include "common/vectors_file.hpp"

#include <bit>

#include "support/ranks.hpp"

namespace weft::test {
namespace {

using namespace std::string_literals;

class VectorsFile : public ::testing::Test {
 protected:
  /// As text, without a header.
  [[nodiscard]] std::string read(std::string_view contents) const {
    std::string text;
    for (app::VectorsReader reader(write_file(folder / "vectors", contents)); reader.next();)
      app::append_vector_as_text(text, reader.word(), reader.values());
    return text;
  }

  [[nodiscard]] ::testing::AssertionResult refuses(std::string_view contents,
                                                   Phrases phrases) const {
    return fails_with(Kind::input, phrases, [&] { (void)read(contents); });
  }

  const TemporaryFolder folder;
};

TEST_F(VectorsFile, RandomVectorsComeBackFromEveryForm) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    // One is larger than a piece of the file.
    std::vector<float> values(seed == 0 ? 3000 : 1 + dice.below(5U));
    const int words = seed == 0 ? 30 : 1 + dice.below(4);
    const std::string header = app::vectors_header(words, std::ssize(values));
    std::string binary = header;
    std::string text;
    for (int word = 0; word < words; ++word) {
      for (float& value : values)
        value = std::bit_cast<float>(dice.below(0x7f000000U) | dice.below(2U) << 31U);
      app::append_vector(binary, "w\u00f6" + std::to_string(word), values);
      if (seed % 2 == 0) binary.pop_back();
      app::append_vector_as_text(text, "w\u00f6" + std::to_string(word), values);
    }
    for (const std::string& contents : {binary, header + text, text, zstd_compressed(binary)})
      ASSERT_EQ(read(contents), text) << seed;
  }
}

TEST_F(VectorsFile, TextIsReadAsPeopleSaveIt) {
  const std::string clean = "a 1 -0.5\n7 0 2000\n";
  for (const std::string& contents :
       {"2 2\na 1.0 -0.5 \n7 1e-60 2e3 \n"s, "\ufeff2 2\r\n\r\na +1 -.5\r\n7 0 2000"s,
        "a\t1\t-0.5\r7  0  2000\r\r"s, gzipped(clean)}) {
    EXPECT_EQ(read(contents), clean);
  }
  EXPECT_EQ(read("\xff\xfe"s + "a\0 \0"s + "1\0"s), "a 1\n");
  EXPECT_EQ(read("2 1\nnew york 1\n. . . 2\n"), "new york 1\n. . . 2\n");
}

TEST_F(VectorsFile, FaultsAreNamed) {
  EXPECT_TRUE(refuses("a 1 2\nb 1\n", {"line 2", "'b' has 1 numbers", "not 2"}));
  EXPECT_TRUE(refuses("a 1 2\nroute 66 1 2\n", {"line 2", "'route' has 3 numbers"}));
  EXPECT_TRUE(refuses("1 2\na 0,5 1\n", {"line 2", "'0,5' is not a number"}));
  EXPECT_TRUE(refuses("3 1\na 1\nb 2\n", {"has 2 words", "says 3"}));
  EXPECT_TRUE(refuses("1 1\na 1\nb 2\n", {"has 2 words", "says 1"}));
  EXPECT_TRUE(refuses("a,1,2\n", {"not a word2vec", "blanks"}));
  EXPECT_TRUE(refuses("", {"not a word2vec"}));
  EXPECT_TRUE(refuses(std::string(5 << 20, 'a'), {"line 1", "4 MiB"}));
  EXPECT_TRUE(refuses("\xba\x16\x4f\x2f\x0c", {"fastText", ".vec"}));
  EXPECT_TRUE(refuses("\x80\x04\x95", {"save_word2vec_format"}));
}

}  // namespace
}  // namespace weft::test
