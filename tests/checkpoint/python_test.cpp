// Pickles and ZIP archives, written by hand.
#include "support/checks.hpp"
#include "support/files.hpp"
#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "weft/checkpoint/detail/python/torch_archive.hpp"
#include "weft/checkpoint/python_value.hpp"
#include "weft/checkpoint/reader.hpp"

namespace weft::test {
namespace {

using namespace std::string_literals;

std::string pickle_of(const std::string& instructions) {
  return "\x80\x04" + instructions + '.';
}

/// Also checks that a copy means the same.
std::string json_of(const std::string& instructions) {
  const std::string bytes = pickle_of(instructions);
  std::string json = python_value_as_json(detail::archive_of(bytes));
  const detail::Pickle pickle(bytes);
  detail::Budget budget(pickle);
  const std::string copy = detail::Pickler(4).copy(pickle.root(), budget).finish();
  EXPECT_EQ(python_value_as_json(detail::archive_of(copy)), json);
  return json;
}

::testing::AssertionResult is_refused(const std::string& instructions, Phrases phrases) {
  return fails_with(Kind::damaged, phrases, [&] { json_of(instructions); });
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (; times > 0; --times) all += text;
  return all;
}

TEST(Pickles, PlainValuesAreRead) {
  EXPECT_EQ(json_of("(N\x88\x89K\xffM\0\1J\xfe\xff\xff\xff\x8a\5\0\0\0\x80\0\x8a\0t"s),
            "[null,true,false,255,256,-2,2147483648,0]");
  EXPECT_EQ(json_of("G\xbf\xf8\0\0\0\0\0\0G\x7f\xf0\0\0\0\0\0\0\x86"s),
            R"([-1.5,{"$float":"inf"}])");
  EXPECT_EQ(json_of("\x8a\x09\0\0\0\0\0\0\0\0\1"s), R"({"$int":"000000000000000001"})");
  EXPECT_EQ(json_of("}(\x8c\1k]K\1aK\2\x8f(K\3\x90u"), R"({"2":[3],"k":[1]})");
  EXPECT_EQ(json_of("c_codecs\nencode\n\x8c\3\xc3\xbfx\x8c\6latin1\x86R"), R"({"$bytes":"ff78"})");
}

TEST(Pickles, AContainerIsSharedBeforeItIsFilled) {
  EXPECT_EQ(json_of("]\x94h\0K\7a\x86"s), "[[7],[7]]");
}

TEST(Pickles, CallsAreOnlyRecorded) {
  const TemporaryFolder folder;
  const std::string path = folder / "made";
  EXPECT_EQ(json_of("cos\nmkdir\n\x8c"s + static_cast<char>(path.size()) + path + "\x85R"),
            R"({"$class":"os.mkdir","arguments":[")" + path + "\"]}");
  EXPECT_FALSE(fs::exists(path));
  EXPECT_EQ(json_of("cm\nN\n)}\x92"), R"({"$class":"m.N","arguments":[[],{}]})");
  EXPECT_EQ(json_of("\x8c\1m\x8c\1N\x93)\x81}\x8c\1xK\1sb"), R"({"$class":"m.N","state":{"x":1}})");
}

TEST(Pickles, FaultsAreNamed) {
  EXPECT_TRUE(is_refused("i", {"unknown instruction 0x69"}));
  EXPECT_TRUE(is_refused("X\xff\xff\xff\x7f", {"ends too soon"}));
  EXPECT_TRUE(is_refused("h\5", {"reference to nothing"}));
  EXPECT_TRUE(is_refused("Nr\xff\xff\xff\x7f", {"out of order"}));
  EXPECT_TRUE(is_refused("N(\x85", {"too few values"}));
  EXPECT_TRUE(is_refused("}(Nu", {"do not suit"}));
  EXPECT_TRUE(is_refused("]NNs", {"do not suit"}));
  EXPECT_TRUE(is_refused("\x80\6N", {"protocol"}));
}

TEST(Pickles, DepthAndRepetitionAreBounded) {
  const std::string ring = "]\x94h\0a"s;
  std::string doubled = "}\x8c\1kNs";
  for (int level = 0; level < 60; ++level) doubled += "2\x86";
  std::string of_dicts = "}\x8c\1kNs\x94";
  for (char level = 0; level < 60; ++level)
    of_dicts += "}(K\0h"s + level + "K\1h" + level + "u\x94";
  EXPECT_TRUE(is_refused("N" + repeated("\x85", 200'000), {"more than 100 deep"}));
  EXPECT_TRUE(is_refused(repeated("(", 20'000), {"10,000 levels"}));
  EXPECT_TRUE(is_refused(ring, {"hold themselves"}));
  EXPECT_TRUE(is_refused(doubled, {"repeat one another"}));
  const TemporaryFolder folder;
  write_file(folder / "state.pt", detail::archive_of(pickle_of(of_dicts)));
  EXPECT_TRUE(fails_with(Kind::input, {"state.pt", "repeat one another"},
                         [&] { CheckpointReader(world(), folder / "state.pt"); }));
}

TEST(Tensors, CannotReachPastTheirStorage) {
  const auto json_with = [](std::int64_t offset, std::int64_t count, std::int64_t stride) {
    using detail::Opcode;
    detail::Pickler out;
    out.global("torch._utils\n_rebuild_tensor_v2")
        .put(Opcode::mark)
        .put(Opcode::mark)
        .text("storage");
    out.global("torch\nShortStorage").text("0").put(Opcode::tuple).put(Opcode::persistent_id);
    out.integer(offset)
        .tuple({&count, 1})
        .tuple({&stride, 1})
        .put(Opcode::tuple)
        .put(Opcode::reduce);
    std::string archive;
    detail::ZipWriter zip([&](std::string_view bytes) { archive += bytes; });
    zip.begin("data.pkl");
    zip.append(out.finish());
    zip.begin("data/0");
    zip.append(stored_as<std::int16_t>({1, 2, 3, 4}));
    zip.finish();
    return python_value_as_json(archive);
  };
  EXPECT_EQ(json_with(1, 2, 2), R"({"$tensor":"I16","bytes":"02000400","shape":[2]})");
  EXPECT_TRUE(fails_with(Kind::damaged, {"past its storage"}, [&] { json_with(2, 2, 2); }));
  EXPECT_TRUE(fails_with(Kind::damaged, {"past its storage"}, [&] { json_with(INT64_MAX, 1, 1); }));
  EXPECT_TRUE(
      fails_with(Kind::damaged, {"past its storage"}, [&] { json_with(0, 1 << 30, INT64_MAX); }));
  EXPECT_TRUE(fails_with(Kind::damaged, {"a number from 0"}, [&] { json_with(3, 2, -1); }));
}

// As in a file of over 4 GiB, where the directory has the sizes and the offset in an extra field.
TEST(Zip, WideFieldsAndCommentsAreRead) {
  std::string archive;
  detail::ZipWriter zip([&](std::string_view bytes) { archive += bytes; });
  zip.begin("a");
  zip.append("hello");
  zip.finish();
  const std::size_t entry = archive.find("PK\1\2");
  archive.replace(entry + 20, 8, 8, '\xff').replace(entry + 42, 4, 4, '\xff');
  archive.insert(archive.find("PK\5\6"), "\1\0\x18\0"s + stored_as<std::int64_t>({5, 5, 0}));
  archive[entry + 30] = 28;
  archive[archive.size() - 10] += 28;
  archive += std::string(500, 'c');
  EXPECT_EQ(detail::ZipReader(detail::Window(archive)).read("a", 5), "hello");
  archive[entry + 10] = 8;
  EXPECT_TRUE(fails_with(Kind::input, {"compressed"},
                         [&] { detail::ZipReader(detail::Window(archive)).verify(); }));
}

}  // namespace
}  // namespace weft::test
