#include <fmt/core.h>

#include "support/messages.hpp"
#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/core/detail/io/input/byte_reader.hpp"
#include "weft/core/detail/io/output/journal.hpp"
#include "weft/data/pack.hpp"
#include "weft/data/pack_records.hpp"

namespace weft::test {
namespace {

constexpr std::string_view clean_table =
    "user,count,rating,tags\n"
    "Zo\u00eb,1234,3.5,a|b\n"
    "196,-7,1250.25,\n"
    "\"x, \"\"y\"\"\nz\",1000000,4,c\n";

constexpr std::string_view clean_columns = "user:key,count:int,rating:float,tags:key-list";

/// Shares have 4 KiB, and runs 32 KiB.
class RecordPacking : public ::testing::Test {
 protected:
  RecordPacking() { detail::piece_bytes() = 64; }

  void TearDown() override {
    detail::piece_bytes() = piece;
    detail::Journal::least_interval() = flushes;
    detail::Heartbeat::interval() = beats;
  }

  Records pack(std::string_view text, std::string_view columns = clean_columns,
               RecordPackOptions options = {}, std::string_view fills = {}) {
    options.columns = parse_columns(columns, fills);
    options.overwrite = true;
    report = pack_records(world(), {folder.with_file("table", text)}, out, options);
    return open_records(world(), out);
  }

  ::testing::AssertionResult refuses(std::string_view text, std::string_view columns,
                                     Phrases phrases, const RecordPackOptions& options = {}) {
    return fails_with(Kind::input, phrases, [&] { pack(text, columns, options); });
  }

  [[nodiscard]] ::testing::AssertionResult warns(Phrases phrases) const {
    std::string all;
    for (const std::string& warning : report.warnings) all += warning + '\n';
    return mentions(world().broadcast(all), phrases);
  }

  /// Record n has n, and a list of n % 4 copies of it. `note` is a field that is not packed.
  static std::string counted_table(int records, const char* note) {
    std::string text = "n,note,list\n";
    for (int n = 0; n < records; ++n) {
      text += fmt::format("{},{},", n, n % 7 == 3 && n > records / 2 ? note : "");
      for (int copy = 0; copy < n % 4; ++copy) text += fmt::format("{}{}", copy > 0 ? "|" : "", n);
      text += '\n';
    }
    return text;
  }

  const std::int64_t piece = detail::piece_bytes();
  const std::chrono::milliseconds flushes = detail::Journal::least_interval();
  const std::chrono::milliseconds beats = detail::Heartbeat::interval();
  const SharedFolder folder;
  const fs::path out = folder / "out";
  RecordPackReport report;
};

TEST_F(RecordPacking, KeepsTheValuesOfTheStoredSample) {
  const Records fresh = pack(clean_table, clean_columns, {.keep_order = true});
  EXPECT_EQ(record_key(""), 0x2d06800538d394c2U);  // as xxHash publishes it
  EXPECT_EQ(fresh.read<std::uint64_t>("user"),
            (std::vector{record_key("Zo\u00eb"), record_key("196"), record_key("x, \"y\"\nz")}));
  EXPECT_EQ(fresh.read<std::int64_t>("count"), (Ids{1234, -7, 1'000'000}));
  EXPECT_EQ(fresh.read<float>("rating"), (std::vector{3.5F, 1250.25F, 4.0F}));
  EXPECT_EQ(fresh.slice(1, 2).read<std::uint64_t>("tags"), std::vector{record_key("c")});
  EXPECT_EQ(fresh.read_offsets("tags"), (Ids{0, 2, 2, 3}));
  EXPECT_TRUE(
      fails_with(Kind::input, {"rating", "F32"}, [&] { (void)fresh.read<double>("rating"); }));
  pack(clean_table);
  EXPECT_EQ(contents_of(out), contents_of(stored("data/data/records-v1")));
}

TEST_F(RecordPacking, OtherFormsOfATableGiveTheSameRecords) {
  const std::string expected = pack(clean_table).fingerprint();
  const std::string last = "\"x, \"\"y\"\"\r\nz\"";
  std::string utf16 = "\xff\xfe";
  for (const char byte :
       "user\tcount\trating\ttags\r\nZo\xeb\t1234\t3.5\ta|b\r\n196\t-7\t1250.25\t\r\n" + last +
           "\t1000000\t4\tc\r\n")
    utf16 += {byte, '\0'};
  for (const std::string& text :
       {utf16, gzipped(clean_table),
        "\ufeffsep=;\r\nRatings of May;;;;\r\n;;;;\r\n User ;COUNT;rating;tags;\r\n"
        "Zo\u00eb;1.234;3,5;a | b;\r\n=\"196\";-7,00;1.250,25;;\r\n" +
            last + ";1\u00a0000\u00a0000;4;c;\r\n;;;;\r\n",
        ",tags,rating,user:token,count\n0,\"['a', 'b']\",3.50,Zo\u00eb,\"1,234\"\n"
        "1,[],\"1,250.25\",196,\u22127\n2,\"[\"\"c\"\"]\",4e0," +
            last + ",1e+06",
        std::string(clean_table.substr(clean_table.find('\n') + 1)),
        std::string(R"({"user": "Zo\u00eb", "count": 1234, "rating": 3.5, "tags": ["a", "b"]}

{"user": 196, "count": -7.0, "rating": "1250.25", "tags": null, "other": {}}
{"tags": ["c"], "user": "x, \"y\"\nz", "count": 1000000, "rating": 4})")}) {
    EXPECT_EQ(pack(text).fingerprint(), expected) << text;
    EXPECT_TRUE(report.reused);
  }
}

TEST_F(RecordPacking, TakesColumnsByPositionWithOrWithoutAHeader) {
  for (const char* text : {"1\t2\t3\t9\n4\t5\t6\t9\n", "1::2::3::9\n4::5::6::9\n",
                           "Ratings\nuserId,movieId,rating,time\n1,2,3,9\n4,5,6,9\n"}) {
    const Records records = pack(text, "user=@1:int,rating=@3:double", {.keep_order = true});
    EXPECT_EQ(records.read<std::int64_t>("user"), (Ids{1, 4}));
    EXPECT_EQ(records.read<double>("rating"), (std::vector{3.0, 6.0}));
  }
  EXPECT_EQ(pack(R"({"user": {"id": 5}})", "id=user.id:int").read<std::int64_t>("id"), Ids{5});
}

TEST_F(RecordPacking, NamesWhatIsAmbiguous) {
  const char* const two = "a:key,b:float";
  EXPECT_TRUE(refuses("a;b\nx;1.234\n", two, {"table' line 2", "may be 1.234 or 1234"}));
  EXPECT_EQ(pack("a;b\nx;1.234\n", two, {.decimal = "comma"}).read<float>("b").at(0), 1234);
  EXPECT_TRUE(refuses("a,b\nx,\"1,234\"\n", two, {"'1,234'"}, {.skip_bad_lines = true}));
  EXPECT_TRUE(refuses("a,b\nx,1.000\n", "a:key,b:int", {"may be 1.000 or 1000"}));
  EXPECT_TRUE(refuses("a;b\nx;1,5\ny;2,5\nz;2.5\n", two, {"line 4", "decimal point"}));
  EXPECT_TRUE(refuses("a,b\n1.23E+18,1\n", two, {"line 2", "1.23E+18", "rounded"}));
  EXPECT_TRUE(refuses("a,b\nZo\xeb,1\n", two, {"not UTF-8"}));
  EXPECT_TRUE(refuses("a,b\nx,1\ny,3,5\nz,2\n", two, {"line 3", "3 fields"}));
  EXPECT_TRUE(refuses("a,b\nx,1\ny", two, {"line 3", "whole"}));
  EXPECT_TRUE(refuses("a,rate\nx,1\n", "a:key,rates:int", {"no column 'rates'", "mean 'rate'"}));
  EXPECT_TRUE(refuses("a,b,b\nx,1,2\n", two, {"twice", "@2 or @3"}));
  EXPECT_TRUE(refuses("x,1,2\ny,3,4\n", two, {"no header", "a=@1:key"}));
  EXPECT_TRUE(refuses("x,y\nz,w\n", "a:key,b:key", {"may be a header"}));
  EXPECT_EQ(pack("x,y\nz,w\n", "a:key,b:key", {.header = false}).size(), 2);
  EXPECT_TRUE(refuses("a,b\nx,Film Noir\n", "a:key,b:key-list", {"Film Noir", "list-delimiter"}));
  EXPECT_EQ(pack("a,b\nx,Film Noir\n", "b:key-list", {.list_delimiter = "space"}).read_offsets("b"),
            (Ids{0, 2}));
  pack("a,b\n\"1,234\",1\n", two);
  EXPECT_TRUE(warns({"line 2", "1,234", "another key"}));
  pack("a,b\nZoe\u0308,1\nTotal,1\n", two);
  EXPECT_TRUE(warns({"line 2", "accent", "line 3", "row of totals"}));
}

TEST_F(RecordPacking, LosesNoRowAndSwapsNoColumnUnsaid) {
  const char* const first = "a=@1:key,b=@2:int";
  EXPECT_TRUE(refuses("\"Al\" Y,1\nbob,3\ncat,5\n", first, {"line 1", "quotation mark"}));
  EXPECT_EQ(pack("#a,b\nx,1\ny,2\n", first, {.header = true}).size(), 2);
  EXPECT_EQ(pack("a,b\nx,1,\ny,2,\n", first, {.header = true}).size(), 2);
  EXPECT_EQ(pack("#ai,1\nx,1\ny,2\n", first, {.header = false}).size(), 3);
  EXPECT_EQ(pack("=\"007\",\"Smith, J\"\n", "a=@1:key", {.header = false}).read<std::uint64_t>("a"),
            std::vector{record_key("007")});
  pack("guest,B00X1\n1,B00X2\n2,B00X3\n", "a=@1:key,b=@2:key");
  EXPECT_TRUE(warns({"line 1 is taken for a header"}));
  EXPECT_TRUE(refuses("std::vector,1\nstd::map,3\n", first, {"by '::' or by commas"}));
  pack("New York\nSan Jose\n", "a=@1:key", {.header = false});
  EXPECT_TRUE(warns({"2 fields between spaces"}));
  pack("score;lat\n4,5;48.137\n", "score:float,lat:float");
  EXPECT_TRUE(warns({"'lat'", "48.137", "thousands"}));
  EXPECT_TRUE(refuses("a,b,,\nx,4,5,\n", "a:key,b:float", {"line 2", "3 fields"}));
  EXPECT_EQ(pack("n\tl\n1\t[\"x|y\"]\n2\t[\"a\",\"b\"]\n", "l:key-list", {.keep_order = true})
                .read_offsets("l"),
            (Ids{0, 1, 3}));
  EXPECT_EQ(
      pack("n\tl\n1\t[1,234]\n", "l:int-list", {.list_delimiter = ","}).read<std::int64_t>("l"),
      (Ids{1, 234}));
  const std::vector parts{folder.with_file("one", "user,item\n1,100\n"),
                          folder.with_file("two", "2,200\n")};
  EXPECT_TRUE(fails_with(Kind::input, {"two' has no header", "item=@1:int"}, [&] {
    pack_records(world(), parts, folder / "both", {.columns = parse_columns("item:int,user:int")});
  }));
}

TEST_F(RecordPacking, FillsInOrLeavesOutOnlyWhenAsked) {
  const char* const text = "a,b\nx,1\n,2\ny,NA\nz,much\n";
  EXPECT_TRUE(refuses(text, "a:key,b:int", {"line 3", "'a' is missing", "fill"}));
  EXPECT_EQ(names_in(folder.path()), std::vector<std::string>{"table"});
  const Records records =
      pack(text, "a:key,b:int", {.keep_order = true, .skip_bad_lines = true}, "a=none,b=-1");
  EXPECT_EQ(records.read<std::int64_t>("b"), (Ids{1, 2, -1}));
  EXPECT_EQ(records.read<std::uint64_t>("a").at(1), record_key("none"));
  EXPECT_EQ(report.skipped_lines, 1);
  EXPECT_TRUE(warns({"line 5", "'much'", "'b' is filled in in 1 of 3"}));
}

TEST_F(RecordPacking, AnyRanksWriteTheSameShuffleWhereverQuotesSpanLines) {
  constexpr int count = 1500;
  const RecordPackOptions options{.columns = parse_columns("n:int,list:int-list"),
                                  .chunk_size = 200};
  const fs::path plain = folder.with_file("plain", counted_table(count, ""));
  on_first_ranks(
      1, [&](const Communicator& one) { pack_records(one, {plain}, folder / "alone", options); });
  // Lines within these quotes look like rows, and like faults.
  const std::string quoted = counted_table(count, "\"\n1,,2\n3,,4\n5,,6\nbad\n7,,8\n9,,10\n\"");
  const Records records = pack(quoted, "n:int,list:int-list", options);
  EXPECT_EQ(contents_of(out), contents_of(folder / "alone"));

  Ids numbers = records.read<std::int64_t>("n");
  Ids listed;
  for (const std::int64_t n : numbers)
    listed.insert(listed.end(), static_cast<std::size_t>(n % 4), n);
  EXPECT_EQ(records.read<std::int64_t>("list"), listed);
  const Ids held_out = records.split(0.1).second.read<std::int64_t>("n");
  EXPECT_NEAR(static_cast<double>(std::ranges::count_if(held_out, [](auto n) { return n < 750; })),
              75, 25);
  std::ranges::sort(numbers);
  EXPECT_EQ(pack(quoted, "n:int", {.keep_order = true, .chunk_size = 200}).read<std::int64_t>("n"),
            numbers);
  EXPECT_TRUE(refuses(quoted + "last,,\n", "n:int",
                      {fmt::format("line {}:", std::ranges::count(quoted, '\n') + 1), "'last'"}));
}

TEST_F(RecordPacking, GoesOnAfterAStop) {
  const MessageLog log;
  const std::string text = counted_table(1200, "");
  pack(text, "n:int");
  const fs::path resumed = folder / "resumed";
  detail::Journal::least_interval() = detail::Heartbeat::interval() = {};
  int beats_left = 100;
  RecordPackOptions options{.columns = parse_columns("n:int"),
                            .should_stop = [&] { return beats_left-- <= 0; }};
  on_first_ranks(1, [&](const Communicator& one) {
    EXPECT_TRUE(fails_with(Kind::stopped, {"same command"},
                           [&] { pack_records(one, {folder / "table"}, resumed, options); }));
    EXPECT_TRUE(fs::exists(folder / ".resumed.weft-partial-resume") && !fs::exists(resumed));
  });
  detail::Heartbeat::interval() = beats;
  options.should_stop = nullptr;
  pack_records(world(), {folder / "table"}, resumed, options);
  EXPECT_EQ(contents_of(resumed), contents_of(out));
}

TEST_F(RecordPacking, KeepsOtherDataAndMendsDamage) {
  const Records records = pack(clean_table);
  const std::string intact = contents_of(out);
  EXPECT_TRUE(fails_with(Kind::input, {"holds other records"}, [&] {
    pack_records(world(), {folder.with_file("other", "x,1,2,a\n")}, out,
                 {.columns = parse_columns(clean_columns)});
  }));
  EXPECT_TRUE(fails_with(Kind::input, {"holds records"}, [&] { open_tokens(world(), {out}); }));
  EXPECT_TRUE(fails_with(Kind::input, {"exists"}, [&] {
    pack_dataset(world(), {folder / "other"}, out, {.overwrite = true});
  }));
  EXPECT_EQ(contents_of(out), intact);

  tamper([&] { flip_bit(out / "chunk_0000000000.records", 70); });
  EXPECT_TRUE(fails_with(Kind::damaged, {"chunk_0", "checksum"}, [&] { records.verify(world()); }));
  pack(clean_table);
  EXPECT_EQ(contents_of(out), intact);
  pack("x,1,2,a\n");
  EXPECT_TRUE(
      fails_with(Kind::input, {"packed anew"}, [&] { (void)records.read<float>("rating"); }));
}

}  // namespace
}  // namespace weft::test
