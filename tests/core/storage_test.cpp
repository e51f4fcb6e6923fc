#include "support/checks.hpp"
#include "support/files.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/manifest.hpp"
#include "weft/core/files.hpp"

namespace weft::test {
namespace {

using Names = std::vector<std::string>;
constexpr detail::Format format{"test-format", 2};

TEST(Checksum, IsXxh3InOnePieceOrMany) {
  EXPECT_EQ(detail::checksum(std::string_view()), "2d06800538d394c2");
  const std::string text = topical_text(100);
  detail::RunningChecksum running;
  for (int round = 0; round < 2; ++round) {
    running.add(std::as_bytes(std::span(text).first(777)));
    running.add(std::as_bytes(std::span(text).subspan(777)));
    EXPECT_EQ(running.finish(), detail::checksum(text));
  }
}

TEST(AtomicFile, LeavesTheOldFileUntilCommitted) {
  const TemporaryFolder folder;
  const fs::path path = write_file(folder / "out", "old");
  AtomicFile(path).append("abandoned");
  EXPECT_EQ(names_in(folder.path()), Names{"out"});

  AtomicFile file(path);
  file.append("new");
  EXPECT_EQ(read_file(path), "old");
  file.commit();
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(names_in(folder.path()), Names{"out"});
}

TEST(Json, IsReadAsPythonWritesIt) {
  std::vector<std::string> warnings;
  const auto parse = [&](std::string_view text) {
    return detail::parse_json(text, "f", {.warnings = &warnings});
  };
  EXPECT_EQ(
      parse(
          R"({"a": [NaN, -Infinity, Infinity, -1], "b": {"a": "NaN\\\ud800\ud83d\ude00\udc00"}})"),
      detail::Json::parse(
          R"({"a": [null, null, null, -1], "b": {"a": "NaN\\\ufffd\ud83d\ude00\ufffd"}})"));
  EXPECT_EQ(warnings, Names());
  EXPECT_EQ(parse(R"({"a": 1, "b": {}, "a": 2})")["a"], 2);
  EXPECT_TRUE(mentions(warnings.at(0), {"\"a\" twice"}));
}

TEST(Manifest, SurvivesReformattingButNoFlippedBit) {
  const TemporaryFolder folder;
  const std::string awkward = R"(a "quoted" \ [[[[[[[[[[[[[[[[[[[[ name)";
  detail::write_manifest(folder.path(), format, {{"name", awkward}, {"count", 12}});
  const fs::path path = folder / "manifest.json";
  const std::string text = read_file(path);

  write_file(path, "\xef\xbb\xbf\r\n" + detail::Json::parse(text).dump(8) + "\r\n\r\n");
  EXPECT_EQ(detail::read_manifest(folder.path(), format).at("name"), awkward);

  for (std::size_t byte = 0; byte < text.size(); ++byte) {
    flip_bit(write_file(path, text), byte);
    EXPECT_TRUE(fails_with(Kind::damaged, {"manifest.json"}, [&] {
      detail::read_manifest(folder.path(), format);
    })) << byte;
  }
}

TEST(Manifest, RefusesOtherFormatsNewerVersionsAndDeepNesting) {
  const TemporaryFolder folder;
  detail::write_manifest(folder.path(), format, detail::Json::object());
  const auto read_as = [&](const detail::Format& expected) {
    return [&folder, expected] { detail::read_manifest(folder.path(), expected); };
  };
  EXPECT_NO_THROW(read_as({"test-format", 3})());
  EXPECT_TRUE(fails_with(Kind::input, {"version 2", "upgrade"}, read_as({"test-format", 1})));
  EXPECT_TRUE(fails_with(Kind::input, {"'test-format', not 'other'"}, read_as({"other", 2})));
  fs::remove(folder / "manifest.json");
  detail::write_manifest(folder.path(), format, {{"share", 0.5}});
  EXPECT_TRUE(fails_with(Kind::input, {"upgrade"}, read_as({"test-format", 1}))) << "not damaged";
  EXPECT_TRUE(detail::holds_format(folder.path(), {"test-format", 1}));
  write_file(folder / "manifest.json", std::string(100'000, '['));
  EXPECT_TRUE(fails_with(Kind::damaged, {"16 levels"}, read_as(format)));
}

TEST(Manifest, FileNamesStayInTheFolder) {
  EXPECT_EQ(detail::plain_file_name("run", "chunk.bin"), "chunk.bin");
  for (const char* name : {"", "..", "../up", "/absolute", "a/b"}) {
    EXPECT_TRUE(fails_with(Kind::damaged, {"plain file name"},
                           [&] { detail::plain_file_name("run", name); }));
  }
}

}  // namespace
}  // namespace weft::test
