#include "weft/data/detail/walks/edge_list.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/ranks.hpp"
#include "weft/core/detail/text/join.hpp"

namespace weft::test {
namespace {

class EdgeLists : public ::testing::Test {
 protected:
  /// The edges in order, as in "a>b b>c", or "a>b*2" with weights. Each rank reads alone.
  std::string read(std::string_view text, const WalkOptions& options = {}) {
    std::vector<std::string> said;
    detail::EdgeList list;
    detail::Heartbeat heartbeat(alone);
    heartbeat.run("read", 0, [&] {
      list =
          detail::read_edge_lists(heartbeat, {write_file(folder / "edges", text)}, options, said);
      detail::build_graph(heartbeat, list, options.directed, said);
    });
    warnings = detail::join_text(said, "\n");
    std::vector<std::string> edges;
    for (const auto& [source, target] : list.edges) {
      const std::string weight =
          options.weighted ? fmt::format("*{}", list.weights.at(edges.size())) : "";
      edges.push_back(list.names.at(source) + ">" + list.names.at(target) + weight);
    }
    std::ranges::sort(edges);
    return detail::join_text(edges, " ");
  }

  ::testing::AssertionResult refuses(std::string_view text, Phrases phrases,
                                     const WalkOptions& options = {}) {
    return fails_with(Kind::input, phrases, [&] { read(text, options); });
  }

  const Communicator alone = world().split(world().rank(), 0, "alone");
  const TemporaryFolder folder;
  std::string warnings;
};

TEST_F(EdgeLists, UsualFormsReadAlikeAndQuietly) {
  for (const std::string_view text : {
           "1 2\n2 3\n",
           "  1 \t 2\r\n\r\n2   3",
           "\xef\xbb\xbf\"1\",\"2\"\n2, 3\n,\n",
           "1;2\n\ufeff2;3\n",
           "# Nodes: 3, Edges: 2\n#FromNodeId\tToNodeId\n1\t2\n% \"half\n2\t3\n",
           "node_1,node_2\n1,2\n2,3\n",
           "a,b\n1,2\na,b\n2,3\n",
           "source,target\n1,2\nSource,Target\n2,3\n",
           "Target,Source\n2,1\n3,2\n",
           ",0,1\n0,1,2\n1,2,3\n",
           ",one,other\n0,1,2\n1,2,3\n",
           ",1,2\n,2,3\n",
           "1 2 {}\n2 3 {}\n",
           "%%MatrixMarket matrix coordinate pattern general\n%by me\n3 3 2\n1 2\n2 3\n",
       }) {
    EXPECT_EQ(read(text), "1>2 2>3") << text;
    EXPECT_EQ(warnings, "") << text;
  }
  EXPECT_EQ(read(gzipped("1 2\n2 3\n")), "1>2 2>3");
}

TEST_F(EdgeLists, AHeaderIsRecognisedOrAskedAbout) {
  EXPECT_EQ(read("source,target\na,b\n"), "a>b");
  EXPECT_EQ(read("one,other,size\na,b,2\n"), "a>b");
  EXPECT_EQ(read("a,b,2\nc,d,3\n"), "a>b c>d");
  EXPECT_EQ(read("a,b\nb,c\nc,a\n"), "a>b b>c c>a");
  EXPECT_EQ(warnings, "");
  EXPECT_EQ(read("a,b\nb,c\n"), "a>b b>c");
  EXPECT_TRUE(mentions(warnings, {"line 1", "read as an edge"}));

  for (const std::string_view text :
       {"one,other\na,b\n", "from,to\nto,be\n", "0,1\na,b\n", "a,b\n"})
    EXPECT_TRUE(refuses(text, {"edges' line 1", "no-header"})) << text;
  EXPECT_EQ(read("one,other\na,b\n", {.header = true}), "a>b");
  EXPECT_EQ(read("0,1\n1,2\n", {.header = true}), "1>2");
  EXPECT_EQ(read("to,from\na,b\n", {.header = false}), "a>b to>from");
}

TEST_F(EdgeLists, ATitleIsLeftOutWhereItCanBeNoEdge) {
  EXPECT_EQ(read("Friends\n1,2\n2,3\n"), "1>2 2>3");
  EXPECT_TRUE(mentions(warnings, {"above line 2"}));
  EXPECT_EQ(read("Made on Monday, at noon, by me\nfrom,to\na,b\nb,c\n"), "a>b b>c");
  EXPECT_TRUE(refuses("all my friends\n1 2\n2 3\n", {"line 2", "skip-lines"}));
  EXPECT_EQ(read("all my friends\n1 2\n2 3\n", {.skip_lines = 1}), "1>2 2>3");
}

TEST_F(EdgeLists, CommentsAreToldFromNames) {
  const std::string_view tags = "# Tags\nsource,target\n#a,b\nb,#c\n";
  EXPECT_TRUE(refuses(tags, {"line 3", "no-comments"}));
  EXPECT_TRUE(refuses("#a #b\n#b #a\n", {"line 1", "no-comments"}));
  EXPECT_EQ(read(tags, {.comments = true}), "b>#c");
  EXPECT_EQ(read(tags, {.comments = false}), "#a>b b>#c");
}

TEST_F(EdgeLists, ColumnsAreFoundOrGiven) {
  EXPECT_EQ(read("1 2 5\n2 3 4\n"), "1>2 2>3");
  EXPECT_TRUE(mentions(warnings, {"columns 1 and 2", "add weighted"}));
  EXPECT_EQ(read("1 2 {'weight': 2}\n2 3 {'weight': 1}\n"), "1>2 2>3");
  EXPECT_TRUE(mentions(warnings, {"ignored"}));
  EXPECT_TRUE(refuses("1 2 {'a': 2, 'b': 1}\n", {"delimiter"}));
  EXPECT_EQ(read("1 2 {'a': 2, 'b': 1}\n", {.delimiter = "space"}), "1>2");
  EXPECT_EQ(read("Id,Source,Target,Type,Weight\n0,a,b,Directed,2.5\n", {.weighted = true}),
            "a>b*2.5");
  EXPECT_TRUE(refuses("id,from,to,size\n0,a,b,2\n", {"named weight"}, {.weighted = true}));
  EXPECT_EQ(read("head\trelation\ttail\na\tlikes\tb\n"), "a>b");

  const std::string_view triples = "a likes b\nb likes a\n";
  EXPECT_TRUE(refuses(triples, {"3 fields", "give the columns"}));
  EXPECT_EQ(read(triples, {.header = false, .columns = {"1", "3"}}), "a>b b>a");
  EXPECT_EQ(read(triples, {.header = false, .columns = {"@1", "@3"}}), "a>b b>a");
  EXPECT_EQ(read("N,X,Y\n2,a,b\n", {.weighted = true, .columns = {"y", "X", "N"}}), "b>a*2");
  EXPECT_TRUE(
      refuses("first,second\na,b\n", {"did you mean 'second'"}, {.columns = {"1", "secnd"}}));
  EXPECT_TRUE(refuses(triples, {"1 to 3"}, {.columns = {"1", "4"}}));
  EXPECT_TRUE(refuses(triples, {"twice"}, {.columns = {"1", "1"}}));
  EXPECT_TRUE(
      refuses("1 2 3 4\n2 1\n3 1\n4 1\n", {"line 2 has 2 fields", "one edge on each line"}));
  EXPECT_TRUE(refuses("1,2\n2,3\n3,\n", {"line 3", "no field 2"}));
  EXPECT_TRUE(refuses("1\n2\n", {"line 1", "two nodes"}));
  EXPECT_TRUE(refuses("source,target\n", {"no edges"}));
}

TEST_F(EdgeLists, WeightsAreChecked) {
  const WalkOptions weighted{.weighted = true};
  EXPECT_EQ(read("from;to;w\na;b;0,5\nb;c;+2e1\nc;d;0\n", weighted), "a>b*0.5 b>c*20");
  EXPECT_TRUE(mentions(warnings, {"weight 0 (1 in all)"}));
  for (const std::string weight : {"-1", "nan", "inf", "1e101", "1,234", "2 kg"})
    EXPECT_TRUE(refuses("1\t2\t1\n2\t3\t" + weight, {"line 2", weight}, weighted));
  EXPECT_TRUE(refuses("1\t2\t1.200\n2\t3\t1,5\n", {"line 1", "decimal mark"}, weighted));
  EXPECT_TRUE(refuses("1 2 0,5\n2 3 0,25\n", {"between spaces or between commas"}));
  EXPECT_TRUE(refuses("1 2\n", {"leave out weighted"}, weighted));
  EXPECT_TRUE(refuses("1 2 0\n", {"no edges with a weight above 0"}, weighted));
}

TEST_F(EdgeLists, RepeatsGetAWarningUnlessAllEdgesGoBothWays) {
  read("1 2\n2 1\n2 3\n3 2\n3 3\n");
  EXPECT_EQ(warnings, "");
  read("1 2\n1 2\n");
  EXPECT_TRUE(mentions(warnings, {"1 of the 2 edges"}));
  read("1 2 1\n2 1 9\n", {.weighted = true});
  EXPECT_TRUE(mentions(warnings, {"added up"}));
  read("1 2\n2 1\n2 3\n");
  EXPECT_TRUE(mentions(warnings, {"1 of the 3 edges", "counts once"}));
  read("1 2 1\n2 1 1\n1 2 1\n", {.directed = true, .weighted = true});
  EXPECT_TRUE(mentions(warnings, {"1 of the 3 edges", "added up"}));
}

TEST_F(EdgeLists, NamesKeepAllButTheirBlanks) {
  EXPECT_EQ(read("from,to\nNew  York,\"São\nPaulo, SP\"\n007,New\u00a0York\n7,東京\n"),
            "007>New_York 7>東京 New_York>São_Paulo,_SP");
  EXPECT_TRUE(mentions(warnings, {"2 in all", "'New_York' for 'New York'"}));
  EXPECT_TRUE(refuses("from,to\na b,a_b\n", {"'a b' and 'a_b'", "rename"}));
  EXPECT_TRUE(refuses("from,to\na b_c,a_b c\n", {"'a_b c' and 'a b_c'"}));
  EXPECT_TRUE(refuses("from,to\ncaf\xe9,a\n", {"line 2", "iconv"}));
  EXPECT_TRUE(refuses(",2,5\n2,3,1\n", {"line 1", "named ''"}));
  EXPECT_TRUE(refuses("1,2\n,3\n", {"line 2", "named ''"}));
  EXPECT_TRUE(refuses("1,2\n3," + std::string(1025, 'a'), {"line 2", "1024 bytes"}));
}

TEST_F(EdgeLists, NamesThatMayBeMistakesGetAWarning) {
  for (const std::string_view edge : {"Ada,ADA", "7,7.0", "Zo\u00eb,Zoe\u0308"}) {
    read(edge, {.header = false});
    EXPECT_TRUE(mentions(warnings, {"are two nodes"})) << edge;
  }
  read("1,2\n2,3\n3,NaN\n");
  EXPECT_TRUE(mentions(warnings, {"'NaN'", "missing value"}));
}

TEST_F(EdgeLists, MatrixMarket) {
  const std::string banner = "%%MatrixMarket matrix coordinate real symmetric\n";
  const std::string matrix = banner + "3 3 3\n2 1 0.5\n3 3 1\n3 1 2\n";
  EXPECT_EQ(read(matrix, {.weighted = true}), "2>1*0.5 3>1*2 3>3*1");
  EXPECT_EQ(read(matrix, {.directed = true}), "1>2 1>3 2>1 3>1 3>3");
  EXPECT_TRUE(mentions(warnings, {"add weighted"}));
  EXPECT_TRUE(refuses(banner + "3 3 2\n2 1 1\n", {"1 entries", "say 2"}));
  EXPECT_TRUE(refuses(banner + "3 3 1\n2 9 1\n", {"index '9'", "1 to 3"}));
  EXPECT_TRUE(refuses(banner + "3 4 1\n2 1 1\n", {"3 rows and 4 columns"}));
  EXPECT_TRUE(refuses(banner + "2 1\n", {"lacks its sizes"}));
  EXPECT_TRUE(refuses("%%MatrixMarket matrix array real general\n1 1\n1\n", {"coordinate"}));
}

}  // namespace
}  // namespace weft::test
