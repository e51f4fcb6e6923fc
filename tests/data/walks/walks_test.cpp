#include "weft/data/walks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "support/messages.hpp"
#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/core/detail/io/output/journal.hpp"
#include "weft/data/pack.hpp"

namespace weft::test {
namespace {

/// The plain model of a graph, whose nodes have numbers for names.
struct PlainGraph {
  /// With a hub, loops, repeats and weights of 0. Directed, it has dead ends.
  PlainGraph(std::uint64_t seed, int nodes, const WalkOptions& options) {
    Dice dice(seed);
    for (int edge = 0; edge < 3 * nodes; ++edge) {
      const int source = edge % 3 == 0 ? 0 : dice.below(nodes - 1);
      const int target = dice.below(nodes);
      const double weight = options.weighted ? dice.below(8) * 0.3 : 1;
      lines.push_back(fmt::format("{} {} {}\n", source, target, weight));
      arcs.try_emplace(source);
      arcs.try_emplace(target);
      if (weight == 0) continue;
      arcs[source][target] = options.weighted ? arcs[source][target] + weight : 1;
      if (!options.directed) arcs[target][source] = arcs[source][target];
    }
  }

  [[nodiscard]] std::string text() const {
    std::string all;
    for (const std::string& line : lines) all += line;
    return all;
  }

  /// As node2vec defines them. `previous` is -1 at the start.
  [[nodiscard]] std::map<int, double> chances(int previous, int node,
                                              const WalkOptions& options) const {
    std::map<int, double> next = arcs.at(node);
    double total = 0;
    for (auto& [target, weight] : next) {
      if (target == previous) {
        weight /= options.p;
      } else if (previous >= 0 && !arcs.at(previous).contains(target)) {
        weight /= options.q;
      }
      total += weight;
    }
    for (auto& arc : next) arc.second /= total;
    return next;
  }

  std::vector<std::string> lines;
  std::map<int, std::map<int, double>> arcs;
};

using NumberedWalks = std::vector<std::vector<int>>;

NumberedWalks numbered_walks_in(const fs::path& folder) {
  const Tokens tokens = open_tokens(folder);
  std::vector<int> names;
  for (const Word& word : tokens.read_vocabulary()) names.push_back(std::stoi(word.text));
  NumberedWalks walks(1);
  for (const std::int64_t id : all_of(tokens)) {
    if (id == std::ssize(names)) {
      walks.emplace_back();
    } else {
      walks.back().push_back(names.at(static_cast<std::size_t>(id)));
    }
  }
  walks.pop_back();
  return walks;
}

/// Each step's count must be within five standard deviations of what the model expects.
void expect_chances(const PlainGraph& graph, const NumberedWalks& walks,
                    const WalkOptions& options) {
  std::map<std::pair<int, int>, std::map<int, double>> counts;  // by the last two nodes
  for (const std::vector<int>& walk : walks) {
    ASSERT_TRUE(std::ssize(walk) == options.length || graph.arcs.at(walk.back()).empty());
    for (std::size_t at = 1; at < walk.size(); ++at)
      ++counts[{at > 1 ? walk[at - 2] : -1, walk[at - 1]}][walk[at]];
  }
  for (auto& [last, taken] : counts) {
    double total = 0;
    for (const auto& count : taken) total += count.second;
    for (const auto& [next, chance] : graph.chances(last.first, last.second, options)) {
      EXPECT_NEAR(taken[next], total * chance, 5 * std::sqrt(total * chance * (1 - chance)) + 1)
          << last.first << " " << last.second << " " << next;
      taken.erase(next);
    }
    EXPECT_TRUE(taken.empty()) << "a step from " << last.second << " follows no edge";
  }
}

class Walks : public ::testing::Test {
 protected:
  const SharedFolder folder;
  const fs::path out = folder / "out";
};

TEST_F(Walks, StepsHaveTheChancesOfThePlainModel) {
  const std::vector<std::pair<double, double>> biases{{1, 1}, {0.25, 4}, {4, 0.25},   {0.1, 0.5},
                                                      {2, 1}, {30, 30},  {1e9, 1e-9}, {1e-9, 1e9}};
  // Each number of ranks takes another kind of graph for each bias.
  auto kind = static_cast<std::uint64_t>(world().size());
  for (const auto& [p, q] : biases) {
    ++kind;
    const WalkOptions options{.walks = 500,
                              .length = 20,
                              .p = p,
                              .q = q,
                              .seed = kind,
                              .directed = kind % 2 == 1,
                              .weighted = kind / 2 % 2 == 1,
                              .overwrite = true};
    SCOPED_TRACE(fmt::format("p {}, q {}, kind {}", p, q, kind));
    const PlainGraph graph(kind, 9, options);
    pack_walks(world(), {folder.with_file("edges", graph.text())}, out, options);
    if (world().rank() == 0) expect_chances(graph, numbered_walks_in(out), options);
  }
}

TEST_F(Walks, NeitherTheRanksNorTheOrderOfTheEdgesMatter) {
  const WalkOptions options{.walks = 3, .length = 9, .p = 0.5, .q = 3, .weighted = true};
  PlainGraph graph(1, 100, options);
  const fs::path edges = folder.with_file("edges", graph.text());
  on_first_ranks(1, [&](const Communicator& one) { pack_walks(one, {edges}, out, options); });

  std::ranges::reverse(graph.lines);
  const fs::path rest = folder.with_file("rest", gzipped(graph.lines.back()));
  graph.lines.pop_back();
  const std::vector files{folder.with_file("edges", graph.text()), rest};
  EXPECT_FALSE(pack_walks(world(), files, folder / "other", options).reused);
  EXPECT_EQ(contents_of(folder / "other"), contents_of(out));
  EXPECT_TRUE(pack_walks(world(), files, out, options).reused);
}

TEST_F(Walks, EachRoundStartsOnceFromEveryNodeAndMoreRoundsOnlyAdd) {
  const PlainGraph graph(2, 70, {.directed = true});
  const fs::path edges = folder.with_file("edges", graph.text());
  const WalkReport report = pack_walks(world(), {edges}, out, {.walks = 3, .directed = true});
  NumberedWalks walks = numbered_walks_in(out);
  std::int64_t arcs = 0;
  std::int64_t dead_ends = 0;
  for (const auto& node : graph.arcs) {
    arcs += std::ssize(node.second);
    dead_ends += node.second.empty() ? 1 : 0;
  }
  EXPECT_EQ(report.nodes, std::ssize(graph.arcs));
  EXPECT_EQ(report.edges, arcs);
  EXPECT_EQ(report.dead_ends, dead_ends);
  EXPECT_EQ(report.walks, std::ssize(walks));
  std::set<std::pair<std::size_t, int>> starts;
  for (std::size_t walk = 0; walk < walks.size(); ++walk)
    starts.emplace(walk / graph.arcs.size(), walks[walk].at(0));
  EXPECT_EQ(starts.size(), 3 * graph.arcs.size());

  pack_walks(world(), {edges}, folder / "fewer", {.walks = 2, .directed = true});
  pack_walks(world(), {edges}, folder / "seeded", {.walks = 2, .seed = 2, .directed = true});
  walks.resize(2 * graph.arcs.size());
  EXPECT_EQ(numbered_walks_in(folder / "fewer"), walks);
  EXPECT_NE(numbered_walks_in(folder / "seeded"), walks);
}

TEST_F(Walks, TheFolderIsWhatPackingTheWalksAsTextGives) {
  const fs::path edges =
      folder.with_file("edges", "é <|endoftext|>\n<|endoftext|> </s>\n</s> é\né 0");
  const WalkReport report = pack_walks(world(), {edges}, out, {.length = 5});
  const Tokens walks = open_tokens(out);
  EXPECT_EQ(walks.verify(world()), 4);
  EXPECT_EQ(walks.size(), report.tokens);
  pack_dataset(world(), {folder.with_file("text", walks.decode(all_of(walks)))}, folder / "packed",
               {.tokenizer = TokenizerKind::whitespace, .min_count = 1});
  EXPECT_EQ(open_tokens(folder / "packed").fingerprint(), walks.fingerprint());
  EXPECT_EQ(open_tokens(folder / "packed").documents(), walks.documents());
}

TEST_F(Walks, AGraphMayNeedWideIdsAndHaveAHubWithAnExtremeBias) {
  constexpr int leaves = 66'000;
  std::string star;
  for (int leaf = 1; leaf <= leaves; ++leaf) star += "0 " + std::to_string(leaf) + "\n";
  pack_walks(world(), {folder.with_file("edges", star)}, out,
             {.walks = 1, .length = 3, .p = 1e-3, .q = 1e9});
  if (world().rank() != 0) return;
  const NumberedWalks walks = numbered_walks_in(out);
  const auto returns = std::ranges::count_if(walks, [](auto& walk) { return walk[0] == walk[2]; });
  EXPECT_EQ(walks.size(), leaves + 1);
  EXPECT_GE(returns, leaves);
}

TEST_F(Walks, OtherWalksAreReplacedOnlyOnRequest) {
  const fs::path edges = folder.with_file("edges", "1 2\n2 3\n");
  pack_walks(world(), {edges}, out);
  const std::string before = contents_of(out);
  EXPECT_TRUE(fails_with(Kind::input, {"q was 1, and is now 0.5"},
                         [&] { pack_walks(world(), {edges}, out, {.q = 0.5}); }));
  const fs::path other = folder.with_file("other", "1 2\n1 3\n");
  EXPECT_TRUE(fails_with(Kind::input, {"'other' is not what was in 'edges'"},
                         [&] { pack_walks(world(), {other}, out); }));
  EXPECT_EQ(contents_of(out), before);
  EXPECT_FALSE(pack_walks(world(), {other}, out, {.overwrite = true}).reused);
  EXPECT_NE(contents_of(out), before);
}

TEST_F(Walks, BadOptionsAreRefused) {
  const fs::path edges = folder.with_file("edges", "1 2\n");
  const auto refuses = [&](const WalkOptions& options, Phrases phrases) {
    return fails_with(Kind::input, phrases, [&] { pack_walks(world(), {edges}, out, options); });
  };
  EXPECT_TRUE(refuses({.walks = 0}, {"walks is 0"}));
  EXPECT_TRUE(refuses({.length = 1}, {"length is 1"}));
  EXPECT_TRUE(refuses({.p = 0}, {"p is 0"}));
  EXPECT_TRUE(refuses({.q = NAN}, {"q is nan"}));
  EXPECT_TRUE(refuses({.columns = {"1"}}, {"columns has 1"}));
  EXPECT_TRUE(fails_with(Kind::input, {"at least one"}, [&] { pack_walks(world(), {}, out); }));
  EXPECT_FALSE(fs::exists(out));
}

/// Every batch of walks is kept as soon as it is made, and a stop may come after any.
class StoppedWalks : public Walks {
 protected:
  StoppedWalks() { detail::Journal::least_interval() = detail::Heartbeat::interval() = {}; }

  void TearDown() override {
    detail::Journal::least_interval() = flushes;
    detail::Heartbeat::interval() = beats;
  }

  /// Returns whether it got to the end within that many beats.
  [[nodiscard]] bool launch(int ranks, int most_beats, const fs::path& edges) const {
    bool is_done = false;
    WalkOptions stopping = options;
    stopping.should_stop = [&] { return most_beats-- <= 0; };
    on_first_ranks(ranks, [&](const Communicator& some) {
      try {
        pack_walks(some, {edges}, out, stopping);
        is_done = true;
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), Kind::stopped) << error.what();
      }
    });
    return world().any(is_done);
  }

  [[nodiscard]] std::string unbroken(const fs::path& edges) const {
    pack_walks(world(), {edges}, folder / "unbroken", options);
    return contents_of(folder / "unbroken");
  }

  const std::chrono::milliseconds flushes = detail::Journal::least_interval();
  const std::chrono::milliseconds beats = detail::Heartbeat::interval();
  const WalkOptions options{.walks = 40, .length = 6, .q = 2, .directed = true};
  const MessageLog log;
};

TEST_F(StoppedWalks, GoOnWithAnyRanks) {
  const fs::path edges = folder.with_file("edges", PlainGraph(3, 50, options).text());
  int launches = 0;
  while (!launch(1 + launches % world().size(), 6 + launches, edges)) ASSERT_LT(++launches, 30);
  EXPECT_GT(launches, 1);
  EXPECT_EQ(contents_of(out), unbroken(edges));
  if (world().rank() == 0) {
    EXPECT_TRUE(mentions(log.text_of(Message::Kind::progress), {"walks are left to make"}));
  }
}

TEST_F(StoppedWalks, StartAnewOnAnotherGraph) {
  EXPECT_FALSE(launch(1, 10, folder.with_file("edges", PlainGraph(3, 50, options).text())));
  EXPECT_TRUE(fs::exists(folder / ".out.weft-partial-resume"));
  const fs::path edges = folder.with_file("edges", PlainGraph(4, 50, options).text());
  EXPECT_TRUE(launch(world().size(), 1000, edges));
  EXPECT_EQ(contents_of(out), unbroken(edges));
}

}  // namespace
}  // namespace weft::test
