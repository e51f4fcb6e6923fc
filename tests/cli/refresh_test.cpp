#include <algorithm>
#include <iterator>
#include <map>
#include <sstream>

#include "cli/fixture.hpp"

namespace weft::test {
namespace {

class Refresh : public Training {
 protected:
  using Vectors = std::map<std::string, std::string>;

  /// The first day has the topics a to d, and the second c to f.
  [[nodiscard]] fs::path day(char first_topic) const {
    std::string text;
    std::istringstream lines(topical_text(450, 6));
    for (std::string line; std::getline(lines, line);) {
      if (line[0] >= first_topic && line[0] < first_topic + 4) text += line + '\n';
    }
    return write_file(folder / std::string(1, first_topic), text);
  }

  [[nodiscard]] static Words command(const fs::path& data, const fs::path& run, const Words& more) {
    return Words{"train", "--data", data, "--out", run, "--batch", "3", "--sample", "0"} + more;
  }

  static Outcome succeeds(int ranks, const Words& arguments) {
    Outcome outcome = run(ranks, arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  /// As text, by word.
  [[nodiscard]] Vectors exported(const fs::path& model) const {
    succeeds(no_launcher, {"export", model, folder / "exported.txt", "--overwrite"});
    Vectors vectors;
    std::istringstream lines(read_file(folder / "exported.txt"));
    std::string line;
    for (std::getline(lines, line); std::getline(lines, line);)
      vectors[line.substr(0, line.find(' '))] = line.substr(line.find(' '));
    return vectors;
  }

  static double number_in(const Outcome& report, const std::string& member) {
    return std::stod(report.out.substr(report.out.find('"' + member + "\":") + member.size() + 3));
  }

  /// The lines of a log that report it.
  static std::string held_out_losses(const std::string& log) {
    std::string losses;
    std::istringstream lines(log);
    for (std::string line; std::getline(lines, line);)
      losses += line.find("held-out loss") == std::string::npos ? "" : line + '\n';
    return losses;
  }

  const fs::path monday = day('a');
  const fs::path tuesday = day('c');
  const fs::path first = folder / "first";
};

TEST_F(Refresh, KeepsOldWordsAndResumesWithoutTheEarlierRun) {
  succeeds(no_launcher, command(monday, first, {"--dim", "6", "--window", "3", "--incremental"}));
  EXPECT_TRUE(fails(run(no_launcher, command(tuesday, first, {"--from", first / "vectors.bin"})), 2,
                    {"would replace"}));
  const Words from{"--from", first, "--held-out", "0.1"};
  const Outcome unbroken = succeeds(no_launcher, command(tuesday, folder / "unbroken", from));
  EXPECT_TRUE(mentions(unbroken.err, {"39 words go on, 38 are new, and 38 that"}));
  const Vectors before = exported(first);
  const Vectors after = exported(folder / "unbroken");
  EXPECT_EQ(after.size(), 115);
  for (const auto& [word, vector] : before)
    EXPECT_EQ(after.at(word) == vector, word[0] < 'c') << word;

  std::string losses =
      held_out_losses(succeeds(3, command(tuesday, out, from + Words{"--stop-after", "12"})).err);
  fs::rename(first, folder / "moved");
  EXPECT_TRUE(fails(run(2, command(tuesday, out, {"--from", folder / "unbroken"})), 2,
                    {"started from", "first/checkpoints/step-", "other words or values"}));
  EXPECT_TRUE(fails(run(no_launcher, command(tuesday, out, {})), 2, {"--from is now left out"}));
  EXPECT_TRUE(fails(run(no_launcher, command(tuesday, out, {"--from", folder / "moved"})), 2,
                    {"settings", "held_out was 0.1, and is now 0"}));
  fs::remove_all(folder / "moved");
  const Outcome resumed = run(4, command(tuesday, out, from + Words{"--mesh", "dp=2,ep=2"}));
  // As with any run, a change to these bytes breaks the resuming of stored ones.
  EXPECT_EQ(vectors_after(resumed), "692b3f2218081847");
  EXPECT_EQ(read_file(out / "vectors.bin"), read_file(folder / "unbroken/vectors.bin"));
  losses += held_out_losses(resumed.err);
  EXPECT_EQ(losses, held_out_losses(unbroken.err));
  EXPECT_TRUE(mentions(read_file(out / "report.html"), {"Held-out loss", "It started from"}));
  EXPECT_TRUE(mentions(read_file(out / "metrics.jsonl"), {R"("event":"held_out","step":0,)"}));

  fs::remove_all(out / "data");
  const Outcome chained = succeeds(no_launcher, command(monday, first, {"--from", out}));
  EXPECT_TRUE(mentions(chained.err, {"77 words go on, 0 are new, and 38 that"}));
  EXPECT_TRUE(
      mentions(read_file(first / "checkpoints/step-0/manifest.json"), {R"("window": "3")"}));
}

TEST_F(Refresh, StartsWithAllThatTheEarlierRunHad) {
  succeeds(no_launcher, command(monday, first, {"--dim", "6", "--stop-after", "9"}));
  succeeds(3, command(monday, out, {"--from", first, "--stop-after", "1", "--mesh", "dp=3"}));
  const std::string differences =
      run(no_launcher, {"ckpt", "diff", first, out / "checkpoints/step-0"}).out;
  EXPECT_TRUE(mentions(differences, {"loader.seed"}));
  EXPECT_FALSE(mentions(differences, {"model."})) << differences;
}

TEST_F(Refresh, DataUnlikeTheModelsIsNotTakenForDivergence) {
  succeeds(no_launcher, command(monday, first, {"--dim", "6"}));
  std::istringstream words(read_file(monday));
  std::vector<std::string> all(std::istream_iterator<std::string>(words), {});
  std::string mixed;
  std::ranges::sort(all);  // by topic, so that each line has two of them
  for (std::size_t at = 0, half = all.size() / 2; at < half; ++at)
    mixed += all[at] + ' ' + all[at + half] + '\n';
  write_file(corpus, mixed);
  const Outcome slow = succeeds(
      no_launcher,
      command(corpus, out, {"--from", first, "--rate", "1e-6", "--epochs", "1", "--json"}));
  EXPECT_GT(number_in(slow, "loss"), 1.1 * 4.16);
  EXPECT_TRUE(
      fails(run(no_launcher, command(corpus, folder / "wild", {"--from", first, "--rate", "500"})),
            1, {"diverged"}));
}

TEST_F(Refresh, StartsFromAFileOfVectors) {
  const std::string word = read_file(monday).substr(0, read_file(monday).find(' '));
  const fs::path file = write_file(folder / "glove.gz",
                                   gzipped("x 3 4\nnew york 1 2\nx 5 6\n" + word + " 0.25 -0.5\n"));
  const Outcome outcome = succeeds(2, command(monday, out, {"--from", file, "--keep-last", "0"}));
  EXPECT_TRUE(mentions(outcome.err, {"such as 'new york'", "such as 'x'", "1 words go on"}));
  EXPECT_EQ(exported(out / "checkpoints/step-0").at(word), " 0.25 -0.5");
  const Vectors vectors = exported(out / "vectors.bin");
  EXPECT_EQ(vectors.at("x") + vectors.at("new_york"), " 3 4 1 2");

  const auto start = [&](const Words& more) {
    return run(no_launcher, command(monday, first, more));
  };
  EXPECT_TRUE(fails(start({"--from", folder / "absent"}), 2, {"absent", "check the path"}));
  EXPECT_FALSE(fs::exists(first));
  EXPECT_TRUE(fails(start({"--from", first}), 2, {"--from and --out are both"}));
  EXPECT_TRUE(fails(start({"--from", file, "--dim", "8"}), 2, {"--dim is 8", "of 2 numbers"}));
  EXPECT_TRUE(fails(start({"--from", write_file(file, "a 1\nb nan\n")}), 2, {"'b'", "not finite"}));
}

TEST_F(Refresh, HeldOutDataIsNotTrainedOn) {
  const std::string text = read_file(monday);
  const Words options{"--dim", "6", "--held-out", "0.2", "--json"};
  const Outcome one =
      succeeds(no_launcher,
               command(write_file(folder / "one", text + "p p p p p q q q q q\n"), first, options));
  const Outcome other =
      succeeds(no_launcher,
               command(write_file(folder / "other", text + "p q p q p q p q p q\n"), out, options));
  EXPECT_EQ(read_file(first / "vectors.bin"), read_file(out / "vectors.bin"));
  EXPECT_TRUE(mentions(one.err, {"held-out loss 4.1"}));
  EXPECT_LT(number_in(one, "held_out_loss"), 3);
  EXPECT_NE(number_in(one, "held_out_loss"), number_in(other, "held_out_loss"));
  EXPECT_TRUE(fails(run(2, command(monday, folder / "few", {"--held-out", "0.0003"})), 2,
                    {"no pair", "raise --held-out"}));
}

TEST_F(Refresh, ExportsAStoppedRunWhereverItsWordsAre) {
  const fs::path packed = folder / "packed";
  succeeds(no_launcher, {"data", "pack", monday, "--out", packed});
  succeeds(no_launcher, command(packed, out, {"--dim", "6", "--stop-after", "5"}));
  const Words to_file{"export", out, out / "v.safetensors"};
  succeeds(3, to_file);
  EXPECT_TRUE(mentions(run(no_launcher, {"ckpt", "info", out}).out, {"step-5"}));
  EXPECT_TRUE(fails(run(no_launcher, to_file), 2, {"v.safetensors", "--overwrite"}));
  EXPECT_TRUE(fails(run(no_launcher, {"export", out, out / "vectors.bin"}), 2, {"another name"}));
  for (const fs::path& within : {packed, out / "checkpoints/step-5"})
    EXPECT_TRUE(
        fails(run(no_launcher, {"export", out, within / "v.bin"}), 2, {"would lie within"}));
  fs::rename(packed, folder / "moved");
  EXPECT_TRUE(fails(run(2, {"export", out, folder / "v.bin"}), 2, {"packed data", "a link"}));
  EXPECT_FALSE(fs::exists(folder / "v.bin"));

  succeeds(no_launcher, command(folder / "moved", out, {"--dim", "6"}));
  fs::remove_all(folder / "moved");
  succeeds(no_launcher, {"export", out, folder / "v.bin"});
  EXPECT_EQ(read_file(folder / "v.bin"), read_file(out / "vectors.bin"));
}

}  // namespace
}  // namespace weft::test
