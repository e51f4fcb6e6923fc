#include "common/options.hpp"

#include "support/ranks.hpp"

namespace weft::test {
namespace {

class Options : public ::testing::Test {
 protected:
  void parse(const app::Arguments& arguments) {
    app::Options options("test", "", "");
    options.required_text("out", "DIR", out, "");
    options.integer("min-count", count, 1, 99, "");
    options.number("rate", rate, 0, 1, "");
    options.bytes("size", size, 0, std::int64_t{1} << 40U, "");
    options.flag("json", json, "");
    EXPECT_TRUE(options.parse(world(), arguments));
  }

  ::testing::AssertionResult refuses(const app::Arguments& arguments, Phrases phrases) {
    return fails_with(Kind::input, phrases, [&] { parse(arguments); });
  }

  [[nodiscard]] std::string config(std::string_view text) const {
    return folder.with_file("job.conf", text);
  }

  const SharedFolder folder;
  std::string out;
  std::int64_t count = 5;
  std::int64_t size = 0;
  double rate = 0.5;
  bool json = false;
};

TEST_F(Options, ASwitchThatAFileSetsCanBeTurnedOff) {
  const std::string file = config("json = true\nout = x");
  for (const auto& [flag, value] : {std::pair("--json=false", false),
                                    {"--json=ON", true},
                                    {"--no-json", false},
                                    {"--min-count=1", true}}) {
    parse({flag, "--config", file});
    EXPECT_EQ(json, value) << flag;
  }
  EXPECT_TRUE(refuses({"--json=maybe"}, {"true or false"}));
  EXPECT_TRUE(refuses({"--json", "--no-json"}, {"twice"}));
}

TEST_F(Options, SizesAreInPowersOf1024UnlessTheyAreSpeltAsDecimal) {
  for (const auto& [text, bytes] :
       {std::pair("3", 3), {"3B", 3}, {"3k", 3072}, {"3 KiB", 3072}, {"3MB", 3'000'000}}) {
    parse({"--out", "x", "--size", text});
    EXPECT_EQ(size, bytes) << text;
  }
}

TEST_F(Options, TheCommandLineOverridesTheFile) {
  parse({"--config", config("out = from file\nrate = 1e-3\nmin-count = 7\n"), "--min-count=9"});
  EXPECT_EQ(out, "from file");
  EXPECT_EQ(rate, 1e-3);
  EXPECT_EQ(count, 9);
  EXPECT_FALSE(json);
}

TEST_F(Options, AFileReadsAsPeopleSaveIt) {
  parse({"--config", config("\xef\xbb\xbf# a job\r\n\r\n  OUT=runs/#7 # comment\r\n"
                            "Min_Count\t= \"12\"  # quoted\r\n--json =\u00a0Yes")});
  EXPECT_EQ(out, "runs/#7");
  EXPECT_EQ(count, 12);
  EXPECT_TRUE(json);
}

TEST_F(Options, MistakesOnTheCommandLineAreNamed) {
  EXPECT_TRUE(refuses({}, {"--out DIR is required"}));
  EXPECT_TRUE(refuses({"--out", "x", "--min-count", "-3"}, {"--min-count", "'-3'", "1 to 99"}));
  EXPECT_TRUE(refuses({"--out", "x", "--min-count", "3.5"}, {"'3.5'", "whole number"}));
  EXPECT_TRUE(refuses({"--out", "x", "--rate", "nan"}, {"--rate", "'nan'"}));
  EXPECT_TRUE(refuses({"--out", "x", "--rate", "0,5"}, {"'0,5'", "point"}));
  EXPECT_TRUE(refuses({"--out", "x", "--min", "3"}, {"--min", "weft test --help"}));
  EXPECT_TRUE(refuses({"--out", "x", "--out", "y"}, {"--out is given twice"}));
  EXPECT_TRUE(refuses({"--out", "--json"}, {"--out"}));
  EXPECT_TRUE(refuses({"--out=~/run"}, {"--out", "'~/run'", "full path"}));
  EXPECT_TRUE(refuses({"--out", ""}, {"--out", "empty"}));
  EXPECT_TRUE(refuses({"--out", "x", "stray"}, {"unexpected argument 'stray'"}));
}

TEST_F(Options, MistakesInTheFileGiveTheLine) {
  EXPECT_TRUE(refuses({"--config", config("\nrat = 1\n")}, {"job.conf', line 2", "'rat'"}));
  EXPECT_TRUE(refuses({"--config", config("rate = fast\n")}, {"line 1", "rate", "'fast'"}));
  EXPECT_TRUE(refuses({"--config", config("rate: 1\n")}, {"line 1", "name = value"}));
  EXPECT_TRUE(
      refuses({"--config", config("rate=1\nRATE=0\n")}, {"line 2", "already set on line 1"}));
  EXPECT_TRUE(refuses({"--config", config("out = 'a b\n")}, {"line 1", "quotes"}));
  EXPECT_TRUE(refuses({"--config", config("out = ~/run\n")}, {"line 1", "'~/run'", "full path"}));
  EXPECT_TRUE(refuses({"--config", folder / "absent"}, {"absent", "does not exist"}));
}

}  // namespace
}  // namespace weft::test
