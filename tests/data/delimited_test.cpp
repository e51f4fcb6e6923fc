#include "weft/data/detail/text/delimited.hpp"

#include "support/checks.hpp"
#include "support/files.hpp"

namespace weft::test {
namespace {

/// Such as "1:a/b 3:c/d", with the line of each row.
std::string delimited_rows(std::string_view text, const detail::DelimitedOptions& options = {}) {
  const TemporaryFolder folder;
  detail::DelimitedReader reader(write_file(folder / "table.csv", text), options);
  std::string rows;
  while (reader.next()) {
    rows += (rows.empty() ? "" : " ") + std::to_string(reader.line());
    char before = ':';
    for (const std::string_view field : reader.fields())
      rows.append(1, std::exchange(before, '/')).append(field);
  }
  return rows;
}

TEST(Delimited, FindsTheDelimiter) {
  for (const char* text : {"a,b\nc,d", "a;b\r\nc;d\r\n", "a\tb\nc\td\n", "a::b\nc::d\n", "a|b\nc|d",
                           "  a   b\nc \t d \n", "\ufeffa, b,,\n\"c\" , \"d\",,\n,,,\n\n",
                           "\"a\"  \"b\"\nc\t\"d\" \n"}) {
    EXPECT_EQ(delimited_rows(text), "1:a/b 2:c/d") << text;
  }
  EXPECT_EQ(delimited_rows(gzipped("a,b\n")), "1:a/b");
  EXPECT_EQ(delimited_rows("x;y\n1;2,5\n3;4,5\n"), "1:x/y 2:1/2,5 3:3/4,5");
  EXPECT_EQ(delimited_rows("sep=;\n1;2,5\n"), "2:1/2,5");
  EXPECT_EQ(delimited_rows("Edges, as of May\na b\nc d\ne f\n", {.skip_lines = 1}),
            "2:a/b 3:c/d 4:e/f");
  EXPECT_EQ(delimited_rows("# a, b\n% c\n\n1 2\n", {.comment_marks = "#%"}), "4:1/2");
  EXPECT_TRUE(fails_with(Kind::input, {"table.csv", "by commas or by semicolons"},
                         [] { delimited_rows("1;2,5\n3;4,5\n"); }));
}

TEST(Delimited, NamesTheLineOfAFault) {
  EXPECT_EQ(delimited_rows("a,5\" disk\n\"x\n\n#\"\"y\",z\nb,c\n", {.comment_marks = "#"}),
            "1:a/5\" disk 2:x\n\n#\"y/z 5:b/c");
  EXPECT_EQ(delimited_rows("\"Al\" Y\tb\n", {.has_quotes = false}), "1:\"Al\" Y/b");
  EXPECT_TRUE(fails_with(Kind::input, {"line 2", "misplaced"},
                         [] { delimited_rows("a,b\n\"Al\" Y,b\nc,d\n"); }));
  EXPECT_TRUE(fails_with(Kind::input, {"line 2", "never closed"},
                         [] { delimited_rows("a,b\nc,\"d\ne,f\n"); }));
  EXPECT_TRUE(fails_with(Kind::input, {"line 2", "NUL"},
                         [] { delimited_rows(std::string("a,b\n\0", 5)); }));
}

}  // namespace
}  // namespace weft::test
