#include <nlohmann/json.hpp>

#include "cli/fixture.hpp"

namespace weft::test {
namespace {

using Json = nlohmann::json;

class Usage : public Training {
 protected:
  [[nodiscard]] Outcome train_text(std::string_view text, const Words& more = {},
                                   int ranks = 2) const {
    return run(ranks, train_on(write_file(folder / "text.txt", text), more));
  }
};

TEST_F(Usage, TrainsVectorsWhoseNeighborsShareATopic) {
  const Outcome training = run(2, train_on(corpus, {"--dim", "16", "--json"}));
  EXPECT_TRUE(mentions(training.err, {"train 100%", "words/s", "loss "}));
  const Json report = Json::parse(training.out);
  EXPECT_EQ(report["vectors"], (out / "vectors.bin").string());
  EXPECT_EQ(report["step"], report["total_steps"]);
  EXPECT_LT(report["loss"], 3.0);

  const Json found = Json::parse(run(2, {"neighbors", out, "coa", "FOB", "--json"}).out);
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[1]["word"], "fob");
  for (const Json& result : found) {
    EXPECT_EQ(result["neighbors"].size(), 10);
    for (const Json& neighbor : result["neighbors"]) {
      EXPECT_NE(neighbor["word"], result["word"]);
      EXPECT_EQ(neighbor["word"].get<std::string>()[0], result["word"].get<std::string>()[0]);
    }
  }
  EXPECT_TRUE(fails(run(no_launcher, {"neighbors", out, "zebra"}), 2, {"'zebra' is not in"}));
}

TEST_F(Usage, NeighborsReadsOtherWritersFilesAndRefusesBrokenOnes) {
  const auto record = [](std::string word, std::array<float, 2> values) {
    return word.append(" ").append(reinterpret_cast<const char*>(values.data()), sizeof values);
  };
  const std::string whole = "4 2\n" + record("east", {2, 0}) + record("west", {-1, 0}) +
                            record("zero", {0, 0}) + record("northeast", {3, 4});
  const auto search = [&](std::string_view bytes) {
    return run(no_launcher, {"neighbors", write_file(folder / "v.bin", bytes), "east"});
  };
  EXPECT_EQ(search(whole).out, "east\n   0.600  northeast\n   0.000  zero\n  -1.000  west\n");
  EXPECT_TRUE(fails(search(whole.substr(0, whole.size() - 1)), 1, {"v.bin", "after 3 of 4 words"}));
  EXPECT_TRUE(fails(search("some text\n"), 2, {"not a word2vec binary file"}));
  EXPECT_TRUE(
      fails(run(no_launcher, {"neighbors", folder.path(), "x"}), 2, {"no vectors.bin yet"}));
}

TEST_F(Usage, TextOfNumbersIsTakenForIds) {
  std::string walks;
  for (int walk = 0; walk < 300; ++walk) walks += "17 0042 17 9\n3 5 3 8\n";
  EXPECT_TRUE(fails(train_text(walks, {"--tokenizer", "words"}), 2,
                    {"no words in", "text.txt", "'whitespace'"}));
  EXPECT_TRUE(fails(train_text("1, 2\n"), 2, {"no words in", "no commas"}));
  EXPECT_EQ(train_text(walks, {"--sample", "0"}).status, 0);
  const std::string nearest = run(no_launcher, {"neighbors", out, "0042", "--top", "1"}).out;
  EXPECT_TRUE(nearest.ends_with("  9\n") || nearest.ends_with("  17\n")) << nearest;
}

TEST_F(Usage, MissingAndEmptyInputGiveOneMessage) {
  EXPECT_TRUE(fails(run(3, train_on(folder / "absent.txt")), 2, {"absent.txt", "check the path"}));
  EXPECT_TRUE(fails(run(2, train_on(folder.path())), 2, {"not a packed folder"}));
  EXPECT_FALSE(fs::exists(out));
  EXPECT_TRUE(fails(train_text(""), 2, {"no words in", "text.txt"}));
  EXPECT_TRUE(fails(train_text("every word just once"), 2, {"occurs 5 times", "lower min-count"}));
  EXPECT_TRUE(
      fails(train_text("a\nb\n", {"--min-count", "1"}), 2, {"nothing to learn", "--documents"}));
  EXPECT_TRUE(
      fails(run(2, train_on(corpus, {"--batch", "5000"})), 2, {"one step", "lower --batch"}));
  EXPECT_EQ(run(2, train()).status, 0) << "the failures left the folder usable";
}

TEST_F(Usage, TextSmallerThanOneBlockTrainsOnMoreRanksThanWords) {
  const Words options{"--min-count", "1", "--sample", "0"};
  const std::string on_four = vectors_after(train_text("to be to\n", options, 4));
  EXPECT_TRUE(read_file(out / "vectors.bin").starts_with("2 128\nto "));
  fs::remove_all(out);
  EXPECT_EQ(vectors_after(train_text("to be to\n", options, 1)), on_four);
}

TEST_F(Usage, BytesThatAreNotUtf8AreReported) {
  const Outcome outcome = train_text(topical_text(300) + "caf\xe9 cr\xe8me\n", {"--epochs", "1"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.err, {"text.txt", "not UTF-8", "2 in all", "line 301", "iconv"}));
}

TEST_F(Usage, AMeshThatDoesNotFitIsRefused) {
  EXPECT_TRUE(
      fails(run(3, train({"--mesh", "dp=2,ep=2"})), 2, {"needs 4 ranks, but the job has 3"}));
  EXPECT_TRUE(fails(run(2, train({"--mesh", "tp=2"})), 2, {"'tp'", "use ep"}));
  EXPECT_FALSE(fs::exists(out));
}

TEST_F(Usage, DivergenceIsReportedAndKeepsEarlierCheckpoints) {
  const Words often{"--checkpoint-every", "1"};
  EXPECT_TRUE(fails(run(3, train(often + Words{"--rate", "500"})), 1,
                    {"diverged", "the loss is", "--rate below 500"}));
  EXPECT_EQ(names_in(out), (Words{"checkpoints", "data", "metrics.jsonl", "report.html"}));
  EXPECT_TRUE(fs::exists(out / "checkpoints/step-1/manifest.json"));
  fs::remove_all(out);
  EXPECT_TRUE(fails(run(2, train({"--rate", "1e25"})), 1, {"diverged by step 2", "gradient"}));
  EXPECT_TRUE(fails(run(no_launcher, train_on(corpus, {"--dim", "8", "--rate", "500", "--sample",
                                                       "0", "--batch", "1", "--epochs", "100000"})),
                    1, {"diverged", "the loss is"}))
      << "a long run is stopped early";
}

TEST_F(Usage, HelpAndMistakesComeOnceWithTheirStatus) {
  for (const Words& command :
       {Words{}, {"train"}, {"neighbors"}, {"data", "pack"}, {"data", "cat"}}) {
    const Outcome help = run(2, command + Words{"--help"});
    EXPECT_EQ(help.status, 0);
    EXPECT_TRUE(help.out.starts_with("Usage: "));
    EXPECT_EQ(help.out.rfind("Usage: "), 0);
  }
  EXPECT_TRUE(fails(run(2, {"trian"}), 2, {"'trian' is not a command", "train"}));
  EXPECT_TRUE(fails(run(2, train({"--window", "0"})), 2, {"--window", "1 to 64"}));
  EXPECT_TRUE(fails(run(no_launcher, train(), {"WEFT_SIMD=mmx"}), 2, {"WEFT_SIMD", "avx2"}));
  EXPECT_TRUE(fails(run(2, {"train", "--data", corpus, "--out", corpus}), 2, {"not a folder"}));
}

}  // namespace
}  // namespace weft::test
