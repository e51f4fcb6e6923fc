#include "weft/data/pack.hpp"

#include <map>
#include <sstream>
#include <utility>

#include "support/messages.hpp"
#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/core/detail/encoding/manifest.hpp"
#include "weft/data/samples.hpp"

namespace weft::test {
namespace {

using namespace std::string_literals;
using Names = std::vector<std::string>;

class Pack : public ::testing::Test {
 protected:
  PackReport pack(std::string_view text, const PackOptions& options) {
    return pack_dataset(world(), {folder.with_file("in.txt", text)}, out, options);
  }

  /// The packed text, a document on each line.
  [[nodiscard]] std::string unpacked() const {
    const Tokens tokens = open_tokens(out);
    tokens.verify(world());
    const std::vector<Word> words = tokens.read_vocabulary();
    std::vector<std::int64_t> ids(static_cast<std::size_t>(tokens.size()));
    tokens.read(0, ids);
    std::string text;
    for (const std::int64_t id : ids) {
      text += id == tokens.separator() ? "\n" : words.at(static_cast<std::size_t>(id)).text + ' ';
    }
    return text;
  }

  const SharedFolder folder;
  const fs::path out = folder / "out";
};

TEST_F(Pack, WritesLitGptChunksAndAVocabulary) {
  const PackReport report =
      pack("b A b rare\nonce\n\nc a B c\n", {.min_count = 2, .chunk_size = 6});
  EXPECT_EQ(report.tokens, 9);
  EXPECT_EQ(report.documents, 2);
  EXPECT_EQ(report.id_count, 4);
  EXPECT_EQ(names_in(out), (Names{"chunk_0000000000.bin", "chunk_0000000001.bin", "manifest.json",
                                  "vocabulary.tsv"}));
  EXPECT_EQ(read_file(out / "vocabulary.tsv"), "b\t3\na\t2\nc\t2\n");
  const std::string header = "LITPKDS\1\0\0\0\0\0\0\0\10\6\0\0\0\0\0\0\0"s;
  EXPECT_EQ(read_file(out / "chunk_0000000000.bin"), header + "\0\0\1\0\0\0\3\0\2\0\1\0"s);
  EXPECT_EQ(read_file(out / "chunk_0000000001.bin"), header + "\0\0\2\0\3\0\3\0\3\0\3\0"s);
  EXPECT_EQ(open_tokens(out).size(), 9);
}

std::string without_rare_words(const std::string& text, std::int64_t min_count) {
  std::map<std::string, std::int64_t> counts;
  std::istringstream all(text);
  for (std::string word; all >> word;) ++counts[word];
  std::string kept;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    for (std::string word; words >> word;) kept += counts[word] >= min_count ? word + ' ' : "";
    if (kept.ends_with(' ')) kept += '\n';
  }
  return kept;
}

TEST_F(Pack, RandomTextsComeBackAsAPlainModelSays) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    Dice dice(seed);
    const std::string text = topical_text(100, 20, seed);
    const PackOptions options{.min_count = 1 + dice.below(6),
                              .chunk_size = dice.below(std::int64_t{3}) * (15 + dice.below(200)),
                              .overwrite = true};
    pack(text, options);
    EXPECT_EQ(unpacked(), without_rare_words(text, options.min_count)) << "seed " << seed;
  }
}

TEST_F(Pack, ALargeVocabularyGetsWideIds) {
  for (const int words : {65'498, 65'499}) {
    std::string text;
    for (int word = 0; word < words; ++word) text += std::to_string(word) + ' ';
    pack(text, {.tokenizer = TokenizerKind::whitespace, .min_count = 1, .overwrite = true});
    EXPECT_EQ(read_file(out / "chunk_0000000000.bin").at(15), words == 65'498 ? 8 : 4);
    EXPECT_TRUE(unpacked() == text + '\n');
  }
}

TEST_F(Pack, TheFingerprintFollowsTheTokensAlone) {
  const auto fingerprint = [&](std::string_view text, std::int64_t chunk_size) {
    pack(text, {.min_count = 1, .chunk_size = chunk_size, .overwrite = true});
    return open_tokens(out).fingerprint();
  };
  const std::string clean = fingerprint("a b\nb c\n", 0);
  EXPECT_EQ(fingerprint(gzipped("\xef\xbb\xbf\r\nA, b\r\n\r\nb C"), 4), clean);
  EXPECT_NE(fingerprint("b a\nb c\n", 0), clean);
  EXPECT_NE(fingerprint("a b\nb d\n", 0), clean);
}

TEST_F(Pack, EachFileEndsADocument) {
  pack_dataset(
      world(),
      {folder.with_file("1", "a b"), folder.with_file("2", ""), folder.with_file("3", "c")}, out,
      {.documents = Documents::file, .min_count = 1});
  EXPECT_EQ(unpacked(), "a b \nc \n");
}

TEST_F(Pack, ReusesTheSameAndNamesAnyDifference) {
  EXPECT_FALSE(pack("a b\n", {.min_count = 1}).reused);
  EXPECT_TRUE(pack(gzipped("a b\r\n"), {.min_count = 1}).reused);
  const auto refuses = [&](Phrases phrases, const char* text, const PackOptions& options) {
    return fails_with(Kind::input, phrases, [&] { pack(text, options); });
  };
  EXPECT_TRUE(refuses({"in.txt' is not what was"}, "a c\n", {.min_count = 1}));
  EXPECT_TRUE(refuses({"min-count was 1, and is now 2"}, "a b\n", {.min_count = 2}));
  EXPECT_TRUE(refuses({"tokenizer was words"}, "a b\n", {.tokenizer = TokenizerKind::whitespace}));
  EXPECT_TRUE(refuses({"documents was line"}, "a b\n", {.documents = Documents::file}));
  EXPECT_TRUE(refuses({"no words"}, "", {.overwrite = true}));
  EXPECT_EQ(unpacked(), "a b \n");
}

TEST_F(Pack, NeverDeletesAFileOfTheUsers) {
  pack("a b\n", {.min_count = 1});
  const fs::path inside = folder.with_file("out/corpus.txt", "c d\n");
  EXPECT_TRUE(fails_with(Kind::input, {"would delete 'corpus.txt'"}, [&] {
    pack_dataset(world(), {inside}, out, {.min_count = 1, .overwrite = true});
  }));
  EXPECT_EQ(read_file(inside), "c d\n");
}

TEST_F(Pack, NeverDeletesAFileThatComesWhileItPacks) {
  const auto add_a_file = [&] {
    fs::create_directories(out);
    write_file(out / "notes.txt", "mine");
    return false;
  };
  EXPECT_TRUE(fails_with(Kind::input, {"not an intact packed folder"},
                         [&] { pack("a b\n", {.min_count = 1, .should_stop = add_a_file}); }));
  EXPECT_EQ(names_in(out), Names{"notes.txt"});
}

TEST_F(Pack, APackOfALaterReleaseIsNotCalledBroken) {
  tamper([&] {
    fs::create_directory(out);
    detail::write_manifest(out, {"weft-tokens", 3}, {});
  });
  EXPECT_TRUE(
      fails_with(Kind::input, {"version 3", "upgrade"}, [&] { pack("a b\n", {.min_count = 1}); }));
}

TEST_F(Pack, PackedAgainItKeepsItsVocabularyAndPassesOnNoDamage) {
  pack("a b c\nb c\n", {.min_count = 1});
  const std::string fingerprint = open_tokens(out).fingerprint();
  pack_dataset(world(), {out}, out, {.chunk_size = 3, .overwrite = true});
  EXPECT_EQ(unpacked(), "a b c \nb c \n");
  EXPECT_EQ(open_tokens(out).files().size(), 3);
  EXPECT_EQ(open_tokens(out).fingerprint(), fingerprint);
  EXPECT_TRUE(pack("a b c\nb c\n", {.min_count = 1}).reused) << "it is still that text's pack";
  EXPECT_TRUE(fails_with(Kind::input, {"already holds tokens", "min-count"}, [&] {
    pack_dataset(world(), {out}, folder / "again", {.min_count = 2});
  }));
  EXPECT_TRUE(fails_with(Kind::input, {"separator is '0'"}, [&] {
    pack_dataset(world(), {out}, folder / "again", {.separator = "0"});
  }));
  tamper([&] { flip_bit(out / "chunk_0000000001.bin", 27); });
  EXPECT_TRUE(fails_with(Kind::damaged, {"chunk_0000000001.bin"},
                         [&] { pack_dataset(world(), {out}, folder / "again"); }));
}

TEST_F(Pack, IdsInAnyFormAreTheItemsOfTheirText) {
  for (std::uint64_t seed = 0; seed < 2; ++seed) {
    Dice dice(seed);
    std::string text;
    std::string lists;
    Ids ids;
    for (int line = 0; line < 40; ++line) {
      lists += R"({"n": [0.5], "ids": [)";
      for (int left = dice.below(6); left > 0; --left) {
        ids.push_back(dice.below(std::int64_t{30}) << 57U);
        text += std::to_string(ids.back()) + ' ';
        lists += std::to_string(ids.back()) + (left > 1 ? ", " : "");
      }
      text += '\n';
      lists += "]}\n";
      ids.push_back(3);
    }
    const PackOptions options{.min_count = 3, .overwrite = true, .detect_ids = true};
    const auto check = [&](const fs::path& input, const PackOptions& with) {
      pack_dataset(world(), {input}, out, with);
      EXPECT_EQ(unpacked(), without_rare_words(text, 3)) << input;
    };
    check(folder.with_file("in.txt", text), options);
    PackOptions other = options;
    other.field = "ids";
    check(folder.with_file("in.jsonl", lists), other);
    other = options;
    other.separator = "3";
    other.token_files.type = ElementType::i64;
    const fs::path bare = folder.with_file("in.bin", stored_as<std::int64_t>(ids));
    check(bare, other);
    pack_dataset(
        world(), {bare}, folder / "plain",
        {.separator = "3", .token_files = other.token_files, .chunk_size = 7, .overwrite = true});
    check(folder / "plain", options);
  }
}

TEST_F(Pack, ListsOfOtherThingsThanIdsAreRefused) {
  PackOptions options{.tokenizer = TokenizerKind::whitespace, .json_lines = true, .min_count = 1};
  for (const std::string list : {"[1, 2.5]", R"([1, "2"])", "[[1]]", "[null]", "[1e3]"}) {
    EXPECT_TRUE(fails_with(Kind::input, {"line 1", "not of whole numbers"},
                           [&] { pack(R"({"text": )" + list + "}", options); }));
  }
  options.tokenizer = TokenizerKind::words;
  EXPECT_TRUE(fails_with(Kind::input, {"whitespace"}, [&] { pack(R"({"text": [1]})", options); }));
  pack("1 2\nOne 3\n", {.min_count = 1, .detect_ids = true});
  EXPECT_EQ(unpacked(), "one \n");
}

// The warning comes at the end of that reading.
TEST_F(Pack, TellingIdsFromWordsCanBeStopped) {
  const MessageLog log;
  const auto interval = std::exchange(detail::Heartbeat::interval(), {});
  EXPECT_TRUE(fails_with(Kind::stopped, {"same command"}, [&] {
    pack(std::string(2 << 20, '1') + " ab\n",
         {.should_stop = [] { return true; }, .detect_ids = true});
  }));
  detail::Heartbeat::interval() = interval;
  EXPECT_EQ(log.text_of(Message::Kind::warning), "");
}

TEST_F(Pack, WhatWasPackedAsWordsIsNeverTakenForIds) {
  const MessageLog log;
  pack("12345 678901\n" + std::string(2 << 20, ' ') + "ab\n", {.min_count = 1, .detect_ids = true});
  EXPECT_EQ(unpacked(), "ab \n");
  EXPECT_TRUE(mentions(world().broadcast(log.text_of(Message::Kind::warning)),
                       {"mostly digits", "whitespace"}));
  pack("{\"text\": [1]}\n{\"text\": \"2\"}\n", {.tokenizer = TokenizerKind::whitespace,
                                                .json_lines = true,
                                                .skip_bad_lines = true,
                                                .min_count = 1,
                                                .overwrite = true});
  EXPECT_EQ(unpacked(), "2 \n");
}

TEST_F(Pack, TextBesideTokensIsNeverDroppedWithoutAWord) {
  pack("a b\n", {.min_count = 1});
  const SharedFolder elsewhere;
  EXPECT_TRUE(fails_with(Kind::input, {"out' has tokens", "in.txt' is text"},
                         [&] { pack_dataset(world(), {folder.path()}, elsewhere / "again"); }));
  tamper([&] { fs::rename(folder / "in.txt", folder / "README.txt"); });
  const PackReport report = pack_dataset(world(), {folder.path()}, folder / "again");
  if (world().rank() == 0) {
    EXPECT_TRUE(mentions(report.warnings.at(0), {"left out", "README.txt"}));
  }
  EXPECT_TRUE(pack_dataset(world(), {folder.path()}, folder / "again").reused) << "it is no input";
}

TEST_F(Pack, MetadataInAFolderIsNotTakenForItsText) {
  for (const auto& [name, text] : {std::pair("a.txt", "a b\n"), {"a.jsonl", R"({"text":"a b"})"}}) {
    const SharedFolder corpus;
    (void)corpus.with_file(name, text);
    (void)corpus.with_file("Dataset_Info.json", "{\n\"rows\": 1\n}\n");
    const PackReport report =
        pack_dataset(world(), {corpus.path()}, out, {.min_count = 1, .overwrite = true});
    EXPECT_EQ(unpacked(), "a b \n") << name;
    if (world().rank() == 0) {
      EXPECT_TRUE(mentions(report.warnings.at(0), {"left out", "Dataset_Info.json"}));
    }
  }
}

TEST_F(Pack, JsonLinesUnderAnotherNameGetAWarning) {
  const std::string text = "{\"text\":\"a b\"}\n{\"text\":\"c d\"}\n";
  const PackReport report = pack(text, {.min_count = 1});
  if (world().rank() == 0) {
    EXPECT_TRUE(mentions(report.warnings.at(0), {"in.txt", "like JSON Lines"}));
  }
  tamper([&] { fs::remove_all(out); });
  EXPECT_EQ(pack(text, {.json_lines = false, .min_count = 1}).warnings, Names());
}

TEST_F(Pack, AnOpenFolderMayBeTouchedButNotPackedFromOtherText) {
  pack("a b\n", {.min_count = 1});
  const Tokens tokens = open_tokens(out);
  tamper([&] {
    fs::last_write_time(out / "manifest.json",
                        fs::file_time_type::clock::now() + std::chrono::hours(1));
  });
  EXPECT_EQ(all_of(tokens), (Ids{0, 1, 2}));
  pack("b a\n", {.min_count = 1, .overwrite = true});
  EXPECT_TRUE(
      fails_with(Kind::input, {"packed anew", "while it was open"}, [&] { all_of(tokens); }));
}

TEST_F(Pack, FoldersWithOtherVocabulariesCannotBeMixed) {
  pack("a b\n", {.min_count = 1});
  pack_dataset(world(), {folder.with_file("more.txt", "c d\n")}, folder / "other",
               {.min_count = 1});
  const Mix mix{{open_tokens(out)}, {open_tokens(folder / "other")}};
  EXPECT_TRUE(fails_with(Kind::input, {"out' and", "other' have different vocabularies"},
                         [&] { const Samples samples(mix, {.block_size = 1}); }));
}

TEST_F(Pack, MendsADamagedFolderFromTheSameText) {
  pack("a b\n", {.min_count = 1});
  for (const char* name : {"chunk_0000000000.bin", "vocabulary.tsv"}) {
    tamper([&] { fs::remove(out / name); });
    EXPECT_FALSE(pack("a b\n", {.min_count = 1}).reused);
    EXPECT_EQ(unpacked(), "a b \n");
  }
}

TEST_F(Pack, BadInputFailsOnAllRanksAndLeavesNothing) {
  EXPECT_TRUE(
      fails_with(Kind::input, {"no words in", "in.txt", "whitespace"}, [&] { pack("1 2", {}); }));
  EXPECT_TRUE(fails_with(Kind::input, {"occurs 5 times", "'b', has 2", "lower min-count"},
                         [&] { pack("a b b", {}); }));
  EXPECT_TRUE(fails_with(Kind::input, {"in.txt' is text", "padding"},
                         [&] { pack("a b b", {.token_files = {.padding = 3}}); }));
  EXPECT_TRUE(fails_with(Kind::input, {"absent", "does not exist"},
                         [&] { pack_dataset(world(), {folder / "absent"}, out); }));
  EXPECT_TRUE(fails_with(Kind::input, {"not an intact packed folder", "write elsewhere"}, [&] {
    pack_dataset(world(), {folder / "in.txt"}, folder.path(), {.min_count = 1, .overwrite = true});
  }));
  EXPECT_EQ(names_in(folder.path()), Names{"in.txt"});
}

TEST_F(Pack, AStopOnAnyRankLeavesNothing) {
  const auto on_last_rank = [] { return world().rank() == world().size() - 1; };
  EXPECT_TRUE(fails_with(Kind::stopped, {"stopped while packing"},
                         [&] { pack("a b", {.min_count = 1, .should_stop = on_last_rank}); }));
  EXPECT_EQ(names_in(folder.path()), Names{"in.txt"});
}

TEST_F(Pack, DamageIsFoundAndNamed) {
  const fs::path chunk = out / "chunk_0000000001.bin";
  const auto finds = [&](Phrases phrases, const std::function<void()>& harm) {
    tamper([&] { fs::remove_all(out); });
    pack("a b c\nb c\n", {.min_count = 1, .chunk_size = 4});
    tamper(harm);
    return fails_with(Kind::damaged, phrases, [&] { (void)unpacked(); });
  };
  EXPECT_TRUE(finds({chunk.string(), "checksum"}, [&] { flip_bit(chunk, 24); }));
  EXPECT_TRUE(finds({chunk.string(), "header"}, [&] { flip_bit(chunk, 15); }));
  EXPECT_TRUE(finds({chunk.string(), "30 bytes, not 32"}, [&] { fs::resize_file(chunk, 30); }));
  EXPECT_TRUE(finds({chunk.string(), "does not exist"}, [&] { fs::remove(chunk); }));
  EXPECT_TRUE(finds({"vocabulary.tsv"}, [&] { flip_bit(out / "vocabulary.tsv", 0); }));
}

TEST_F(Pack, AVocabularySavedByAnEditorStillReads) {
  pack("a b b\n", {.min_count = 1});
  tamper([&] {
    write_file(out / "vocabulary.tsv",
               "\xef\xbb\xbf"
               "b\t2\r\n\r\na\t1");
  });
  EXPECT_EQ(unpacked(), "a b b \n");
}

}  // namespace
}  // namespace weft::test
