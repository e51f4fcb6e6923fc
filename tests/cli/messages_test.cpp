#include "cli/fixture.hpp"
#include "support/tokens.hpp"

namespace weft::test {
namespace {

class Messages : public Training {
 protected:
  /// Each word has a direction of its own, near that of the word before.
  [[nodiscard]] fs::path vectors_of(const Words& words) const {
    std::string bytes = std::to_string(words.size()) + " 2\n";
    for (std::int64_t place = 0; const std::string& word : words)
      bytes += word + ' ' + stored_as<float>({1, place++}) + '\n';
    return write_file(folder / "vectors.bin", bytes);
  }

  [[nodiscard]] fs::path safetensors_of(const std::string& header) const {
    return write_file(folder / "model.safetensors",
                      stored_as<std::int64_t>({std::ssize(header)}) + header + "x");
  }
};

TEST_F(Messages, NeighborsAnswersForTheWordThatWasMeant) {
  const fs::path vectors = vectors_of({"mp", "mp3", "\u00e9t\u00e92", "king", "mp3"});
  const Outcome outcome =
      run(2, {"neighbors", vectors, "MP3", "mp4", "\u00c9T\u00c92", "king!", "--top", "1"});
  EXPECT_EQ(outcome.out, "mp3\n   0.949  \u00e9t\u00e92\n\u00e9t\u00e92\n   0.990  king\n");
  EXPECT_TRUE(
      fails(outcome, 2, {"'mp4', 'king!' are not in", "'mp3' twice", "this is for '\u00e9t"}));
}

TEST_F(Messages, ControlCharactersAreShownAsEscapes) {
  const fs::path model = safetensors_of(
      R"({"a\u001b[2J\n\u009b": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}})");
  EXPECT_TRUE(
      mentions(run(no_launcher, {"ckpt", "info", model}).out, {R"(a\u001b[2J\u000a\u009b  U8)"}));
  const fs::path vectors = vectors_of({"a", "b\x1b]0;\a\xff"});
  const Outcome outcome = run(no_launcher, {"neighbors", vectors, "a", "c\x1b"});
  EXPECT_TRUE(mentions(outcome.out, {R"(b\u001b]0;\u0007\xff)"}));
  EXPECT_TRUE(fails(outcome, 2, {R"('c\u001b')"}));
}

TEST_F(Messages, WholeIsOnlyForWhatWasAllChecked) {
  const auto verify = [&](const std::string& type) {
    return run(no_launcher, {"ckpt", "verify", "--json",
                             safetensors_of(R"({"w": {"dtype": ")" + type +
                                            R"(", "shape": [1], "data_offsets": [0, 1]}})")});
  };
  EXPECT_TRUE(mentions(verify("U8").out, {R"("verdict":"whole","whole":true)"}));
  EXPECT_TRUE(
      mentions(verify("F8_E8M0").out, {R"("verdict":"partly checked","whole":null)", "'w'"}));
  const fs::path sound =
      safetensors_of(R"({"w": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}})");
  const Outcome both = run(2, {"ckpt", "verify", corpus, sound});
  EXPECT_TRUE(fails(both, 2, {"corpus.txt"}));
  EXPECT_TRUE(mentions(both.out, {"corpus.txt: not checked", "safetensors: whole"}));
  const Outcome blank = verify("");
  EXPECT_EQ(blank.status, 1);
  EXPECT_TRUE(mentions(blank.out, {R"("verdict":"damaged","whole":false)", "'w' has the type ''"}));
}

TEST_F(Messages, TooLargeABenchmarkNamesItsOption) {
  if (!std::string_view(WEFT_SANITIZERS).empty()) GTEST_SKIP() << "a sanitizer ends the process";
  EXPECT_TRUE(fails(
      run(2, {"bench", "checkpoint", "--dir", folder.path(), "--bytes", "1000T", "--tensors", "1"}),
      1, {"out of memory; lower --bytes"}));
}

}  // namespace
}  // namespace weft::test
