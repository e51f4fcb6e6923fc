#include "support/checks.hpp"
#include "support/files.hpp"
#include "weft/core/files.hpp"

namespace weft::test {
namespace {

using namespace std::string_literals;

std::string read_back(std::string_view stored) {
  const TemporaryFolder folder;
  return read_text(write_file(folder / "text", stored), 1 << 24);
}

std::string as_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : u'\ufeff' + std::u16string(text)) {
    const auto low = static_cast<char>(unit % 256);
    const auto high = static_cast<char>(unit / 256);
    bytes += {big_endian ? high : low, big_endian ? low : high};
  }
  return bytes;
}

TEST(Text, EveryWayOfSavingReadsAlike) {
  const std::string clean = "caf\u00e9 \U0001F600\n\nend\n";
  const std::u16string wide = u"caf\u00e9 \U0001F600\r\n\r\nend\r\n";
  for (const std::string& stored :
       {clean, "\xef\xbb\xbf" + clean, "caf\u00e9 \U0001F600\r\n\r\nend\r\n"s,
        "caf\u00e9 \U0001F600\r\rend\r"s, as_utf16(wide, false), as_utf16(wide, true)}) {
    EXPECT_EQ(read_back(stored), clean);
    EXPECT_EQ(read_back(gzipped(stored)), clean);
  }
  EXPECT_EQ(read_back(""), "");
  EXPECT_EQ(read_back("\xef\xbb\xbf"), "");
}

TEST(Text, LineEndsAndSurrogatesMayStraddleTheReadBuffer) {
  constexpr std::size_t buffer = 256 << 10;
  for (std::size_t shift = 0; shift < 4; ++shift) {
    const std::string lead(buffer - shift, 'x');
    EXPECT_TRUE(read_back(lead + "\r\ny") == lead + "\ny") << shift;
    const std::size_t units = buffer / 2 - shift;
    EXPECT_TRUE(read_back(as_utf16(std::u16string(units, u'x') + u"\U0001F600", false)) ==
                std::string(units, 'x') + "\U0001F600")
        << shift;
  }
}

TEST(Text, BrokenUtf16BecomesInvalidBytes) {
  EXPECT_EQ(read_back(as_utf16(std::u16string{u'a', 0xd800, u'z', 0xdc00, 0xd800}, false)),
            "a\xffz\xff\xff");
}

TEST(Text, GzipMayHaveManyMembersAndPadding) {
  const std::string large = topical_text(20'000);
  EXPECT_TRUE(read_back(gzipped(large) + gzipped("") + gzipped("tail") + std::string(700, '\0')) ==
              large + "tail");
}

TEST(Text, BrokenGzipIsRefused) {
  const std::string whole = gzipped(topical_text(100));
  std::string wrong_crc = whole;
  wrong_crc[whole.size() - 6] ^= 1;
  for (const std::string& stored :
       {whole.substr(0, whole.size() / 2), whole.substr(0, whole.size() - 1), whole.substr(0, 2),
        wrong_crc, whole + "trailing text"}) {
    EXPECT_TRUE(fails_with(Kind::input, {"text'", "not a whole gzip"}, [&] { read_back(stored); }));
  }
}

TEST(Text, ZstdMayHaveManyFramesAndMustBeWhole) {
  const std::string large = topical_text(20'000);
  const std::string whole = zstd_compressed(large);
  EXPECT_TRUE(read_back("\x50\x2a\x4d\x18\1\0\0\0!"s + whole + zstd_compressed("tail")) ==
              large + "tail");
  for (const std::string& stored :
       {whole.substr(0, 4), whole.substr(0, whole.size() - 1), whole + "trailing text"}) {
    EXPECT_TRUE(fails_with(Kind::input, {"text'", "not a whole zstd"}, [&] { read_back(stored); }));
  }
}

TEST(Text, OtherKindsOfFileAreNamed) {
  EXPECT_TRUE(fails_with(Kind::input, {"zip", "unpack"}, [] { read_back("PK\3\4!"); }));
  const TemporaryFolder folder;
  EXPECT_TRUE(fails_with(Kind::input, {"bzip2"},
                         [&] { read_text(write_file(folder / "a.bz2", "BZh9"), 9); }));
  EXPECT_TRUE(fails_with(Kind::input, {"NUL", "iconv"}, [] { read_back("a\0b\0"s); }));
  for (const std::string& text : {"BZh91AY&SY is a word"s, "a\0 stray NUL"s})
    EXPECT_EQ(read_back(text), text);
}

TEST(Text, MayStartWithAnyOfZstdsSkippableFrames) {
  for (char first = 0x50; first < 0x60; ++first)
    EXPECT_EQ(read_back(first + "\x2a\x4d\x18\2\0\0\0xy"s + zstd_compressed("text")), "text");
}

TEST(Text, MissingFilesFoldersAndTheLimitAreInputErrors) {
  const TemporaryFolder folder;
  EXPECT_TRUE(fails_with(Kind::input, {"absent", "does not exist"},
                         [&] { read_text(folder / "absent", 10); }));
  EXPECT_TRUE(fails_with(Kind::input, {"is a folder"}, [&] { read_text(folder.path(), 10); }));
  EXPECT_TRUE(fails_with(Kind::input, {"limit of 3 bytes"},
                         [&] { read_text(write_file(folder / "long", "four"), 3); }));
}

}  // namespace
}  // namespace weft::test
