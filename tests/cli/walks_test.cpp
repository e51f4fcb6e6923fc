#include <nlohmann/json.hpp>

#include "cli/fixture.hpp"

namespace weft::test {
namespace {

using Graphs = Training;

/// Two cliques, of "a0" to "a7" and of "b0" to "b7", with one edge between them.
std::string two_cliques(char delimiter) {
  std::string text = std::string("source") + delimiter + "target\na0" + delimiter + "b0\n";
  for (const char clique : {'a', 'b'}) {
    for (char first = '0'; first < '8'; ++first) {
      for (char second = '0'; second < first; ++second)
        text += {clique, first, delimiter, clique, second, '\n'};
    }
  }
  return text;
}

TEST_F(Graphs, WalksAndTrainingFindCommunities) {
  const fs::path edges = write_file(folder / "edges.csv", two_cliques(','));
  const Words walk{"data", "walks", edges, "--out", folder / "walks", "--q", "2"};
  EXPECT_TRUE(mentions(run(3, walk).out, {"160 walks with 12640 steps", "16 nodes and 57 edges"}));
  EXPECT_EQ(nlohmann::json::parse(run(no_launcher, walk + Words{"--json"}).out)["reused"], true);
  EXPECT_TRUE(fails(run(2, walk + Words{"--no-header"}), 2, {"other data or settings"}));

  const Outcome trained =
      run(no_launcher, train_on(folder / "walks", {"--dim", "8", "--sample", "0"}));
  EXPECT_FALSE(mentions(trained.err, {"warning"}));
  const Outcome found = run(no_launcher, {"neighbors", out, "a3", "--top", "7", "--json"});
  const auto neighbors = nlohmann::json::parse(found.out).at(0).at("neighbors");
  EXPECT_EQ(neighbors.size(), 7);
  for (const auto& neighbor : neighbors) EXPECT_EQ(neighbor["word"].get<std::string>()[0], 'a');
}

TEST_F(Graphs, TrainingOnAnEdgeListSaysToMakeWalks) {
  const Words options{"--dim", "8", "--epochs", "9"};
  const Words by_blanks{"--tokenizer", "whitespace"};
  const fs::path edges = write_file(folder / "edges.tsv", two_cliques('\t'));
  const Outcome trained = run(2, train_on(edges, options + by_blanks));
  EXPECT_EQ(trained.status, 0);
  EXPECT_LT(trained.err.find("weft data walks"), trained.err.find("mesh "));
  EXPECT_TRUE(trained.err.ends_with("ignore this\n")) << trained.err;

  fs::rename(out / "data", folder / "packed");
  fs::remove_all(out);
  EXPECT_TRUE(mentions(run(no_launcher, train_on(folder / "packed", options)).err,
                       {"looks like an edge list"}));
  fs::remove_all(out);
  const fs::path numbers = write_file(folder / "edges.gz", gzipped("# A graph\n1,2,0.5\n2,3,1\n"));
  const Outcome refused = run(no_launcher, train_on(numbers));
  EXPECT_EQ(refused.status, 2);
  EXPECT_TRUE(mentions(refused.err, {"weft data walks"}));
}

TEST_F(Graphs, ShortWalksAreNotTakenForAnEdgeList) {
  const fs::path edges = write_file(folder / "edges.csv", two_cliques(','));
  run(no_launcher, {"data", "walks", edges, "--out", folder / "walks", "--length", "2"});
  const Outcome trained = run(no_launcher, train_on(folder / "walks", {"--dim", "8"}));
  EXPECT_EQ(trained.status, 0);
  EXPECT_FALSE(mentions(trained.err, {"edge list"}));
}

}  // namespace
}  // namespace weft::test
