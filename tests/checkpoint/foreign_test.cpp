// Loading what other programs wrote.
#include <nlohmann/json.hpp>

#include "checkpoint/sample_state.hpp"
#include "support/boxes.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/convert.hpp"
#include "weft/checkpoint/python_value.hpp"
#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/text/pattern.hpp"
#include "weft/core/detail/text/spelling.hpp"

namespace weft::test {
namespace {

using Json = nlohmann::json;

fs::path samples() {
  return stored("checkpoint/data/foreign");
}

/// Loads a box as the widest type of its kind, and compares it.
template <class T>
void expect_box(const CheckpointReader& reader, const std::string& key, const Json& tensor,
                Dice& dice) {
  const Shape shape = tensor["shape"];
  const std::vector<Box> boxes = random_cover(dice, shape);
  const Box& box = boxes[static_cast<std::size_t>(world().rank()) % boxes.size()];
  const std::vector<std::int64_t> positions = positions_of(box, shape);
  std::vector<T> values(positions.size());
  TensorData data(values.data(), box.shape);
  if (tensor["dtype"] == "bool") data = data.as(ElementType::boolean);
  State state{{key, ShardedTensor::at_offset(data, shape, box.offset)}};
  reader.load(state, {.allow_cast = true, .share_reads = dice.below(2) == 0});
  for (std::size_t at = 0; at < values.size(); ++at) {
    const Json& wanted = tensor["values"][static_cast<std::size_t>(positions[at])];
    EXPECT_EQ(values[at], wanted.is_boolean() ? T(wanted.get<bool>()) : wanted.get<T>())
        << key << " at " << positions[at];
  }
}

Shape numbers_in(std::string_view text) {
  Shape numbers;
  for (const std::string_view digits : detail::split_at(text, '.'))
    numbers.push_back(std::stol(std::string(digits)));
  return numbers;
}

Json value_of(const CheckpointReader& reader, const std::string& name) {
  const CheckpointInfo info = reader.info();
  if (info.common.contains(name))
    return std::visit([](const auto& held) { return Json(held); }, info.common.at(name));
  std::string bytes;
  State state;
  if (const auto parts = detail::match("*/shard_*_*", name)) {
    state.add(std::string(parts->at(0)),
              ShardedObject::of(bytes, numbers_in(parts->at(2)), numbers_in(parts->at(1))));
  } else {
    state.add(name, ShardedObject::of(bytes, {}, {}));
  }
  reader.load(state);
  return Json::parse(python_value_as_json(bytes));
}

void expect_contents(const fs::path& path, const Json& expected, Dice& dice) {
  const CheckpointReader reader(world(), path);
  const CheckpointInfo info = reader.info();
  EXPECT_EQ(std::ranges::count(info.tensors, false, &TensorInfo::is_object),
            expected["tensors"].size());
  EXPECT_TRUE(info.left_out.empty());
  for (const auto& [key, tensor] : expected["tensors"].items()) {
    const std::string dtype = tensor["dtype"];
    if (dtype == "bool") {
      expect_box<std::uint8_t>(reader, key, tensor, dice);
    } else if (dtype.starts_with("int")) {
      expect_box<std::int64_t>(reader, key, tensor, dice);
    } else {
      expect_box<double>(reader, key, tensor, dice);
    }
  }
  const Json objects = expected.value("objects", Json::object());
  for (const auto& [name, value] : objects.items())
    EXPECT_EQ(value_of(reader, name), value) << name;
  EXPECT_EQ(reader.verify(), std::vector<std::string>());
}

// WEFT_SAMPLES may name another folder of checkpoints, each with its NAME.expected.json.
TEST(Samples, GiveTheirValuesAsTheyAreAndAfterConversion) {
  const char* const given = std::getenv("WEFT_SAMPLES");
  const fs::path folder = given != nullptr ? given : samples();
  std::uint64_t seed = 0;
  for (const std::string& name : names_in(folder)) {
    const auto stem = detail::match("*.expected.json", name);
    if (!stem) continue;
    SCOPED_TRACE(name);
    const Json expected = Json::parse(read_file(folder / name));
    const SharedFolder scratch;
    fs::path path = folder / stem->at(0);
    for (const CheckpointFormat format : {CheckpointFormat::weft, CheckpointFormat::dcp}) {
      Dice dice(seed++);
      expect_contents(path, expected, dice);
      const FineGrain grain(dice);
      expect_contents(path, expected, dice);
      convert_checkpoint(world(), path, scratch / name_of(format), {.to = format});
      path = scratch / name_of(format);
      expect_contents(path, expected, dice);
    }
  }
  EXPECT_GT(seed, 0);
}

class Foreign : public ::testing::Test {
 protected:
  /// A copy of a sample, after `harm` has been done to it.
  fs::path copy_of(const char* name, const std::function<void(const fs::path&)>& harm) {
    fs::path path = folder / std::to_string(++copies);
    tamper([&] {
      fs::copy(samples() / name, path);
      harm(path);
    });
    return path;
  }

  static void replace_in(const fs::path& file, std::string_view old_text,
                         std::string_view new_text) {
    std::string bytes = read_file(file);
    write_file(file, bytes.replace(bytes.find(old_text), old_text.size(), new_text));
  }

  static ::testing::AssertionResult is_refused(const fs::path& path, Phrases phrases,
                                               Kind kind = Kind::damaged) {
    return fails_with(kind, phrases, [&] { CheckpointReader(world(), path); });
  }

  fs::path safetensors(const std::string& header, std::size_t data_bytes) {
    std::string bytes;
    detail::append_number(bytes, header.size());
    return folder.with_file(std::to_string(++copies),
                            bytes + header + std::string(data_bytes, '\0'));
  }

  const SharedFolder folder;
  int copies = 0;
};

TEST_F(Foreign, FormatsAreDetected) {
  for (const auto& [name, format] : {std::pair("dcp", "dcp"),
                                     {"dcp_ranks", "dcp"},
                                     {"megatron_old", "megatron"},
                                     {"megatron_new", "megatron"},
                                     {"hf", "hf"},
                                     {"hf/model.safetensors.index.json", "hf"},
                                     {"hf/model-00001-of-00002.safetensors", "hf"},
                                     {"hf_ranks", "hf"},
                                     {"state.pt", "torch"},
                                     {"state_old.pt", "torch"}}) {
    EXPECT_EQ(name_of(CheckpointReader(world(), samples() / name).info().format), format) << name;
  }
}

// The flipped element is in no rank's part, and PyTorch would not notice it even if it were.
TEST_F(Foreign, AChangedValueFailsItsCrcWhateverPartIsLoaded) {
  Dice dice(3);
  const FineGrain grain(dice);
  const fs::path path = copy_of("dcp", [](const fs::path& copy) {
    const std::string bytes = read_file(copy / "__0_0.distcp");
    flip_bit(copy / "__0_0.distcp", bytes.find("PK\x07\x08", bytes.find("data/0")) - 1);
  });
  float corner = 0;
  State state{{"uneven", ShardedTensor::at_offset({&corner, {1, 1}}, {5, 7}, {0, 0})}};
  const Phrases phrases = {"__0_0.distcp", "'uneven'", "CRC"};
  const CheckpointReader reader(world(), path);
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_TRUE(fails_with(Kind::damaged, phrases, [&] { reader.load(state); }));
  EXPECT_TRUE(mentions(reader.verify().at(0), phrases));
  for (const auto format : {CheckpointFormat::weft, CheckpointFormat::hf, CheckpointFormat::dcp}) {
    EXPECT_TRUE(fails_with(Kind::damaged, phrases, [&] {
      convert_checkpoint(world(), path, folder / "out", {.to = format});
    }));
    EXPECT_FALSE(fs::exists(folder / "out"));
  }
}

TEST_F(Foreign, NoFlippedBitGivesOtherValues) {
  const auto bytes_after = [&](const fs::path& source) {
    convert_checkpoint(world(), source, folder / "out",
                       {.to = CheckpointFormat::hf, .overwrite = true});
    return read_file(folder / "out/model.safetensors");
  };
  for (const auto& sample :
       {std::pair("dcp", "__1_0.distcp"), {"dcp_zstd", "__1_0.distcp"}, {"state.pt", ""}}) {
    const std::string expected = bytes_after(samples() / sample.first);
    int caught = 0;
    for (std::uint64_t seed = 0; seed < 25; ++seed) {
      const fs::path path = copy_of(sample.first, [&](const fs::path& copy) {
        const fs::path file = fs::is_directory(copy) ? copy / sample.second : copy;
        flip_bit(file, Dice(seed).below(fs::file_size(file)));
      });
      try {
        EXPECT_EQ(bytes_after(path), expected) << sample.first << seed;
      } catch (const Error& error) {
        EXPECT_TRUE(mentions(error.what(), {path.string()}));
        ++caught;
      }
    }
    EXPECT_GT(caught, 0);
  }
}

TEST_F(Foreign, TheRestOfAPieceIsReadOnlyOnce) {
  Dice dice(0);
  const FineGrain grain(dice);
  detail::granularity().block_bytes = detail::granularity().chunk_bytes = 16;
  float corner = 0;
  State state{{"model.base", ShardedTensor::at_offset({&corner, {1, 1}}, {6, 8}, {0, 0})}};
  const CheckpointReader reader(world(), samples() / "state.pt");
  for (const std::int64_t bytes : {192, 16})
    EXPECT_EQ(world().all_reduce(reader.load(state).bytes_read, Reduction::sum), bytes);
}

TEST_F(Foreign, MissingAndShortFilesAreNamed) {
  EXPECT_TRUE(
      is_refused(copy_of("dcp", [](const fs::path& copy) { fs::remove(copy / ".metadata"); }),
                 {".metadata", "hidden"}));
  EXPECT_TRUE(is_refused(
      copy_of("dcp", [](const fs::path& copy) { fs::resize_file(copy / ".metadata", 900); }),
      {".metadata", "ends too soon"}));
  EXPECT_TRUE(
      is_refused(copy_of("state.pt", [](const fs::path& copy) { fs::resize_file(copy, 900); }),
                 {"cut short"}));
  const fs::path shortened = copy_of(
      "dcp_ranks", [](const fs::path& copy) { fs::resize_file(copy / "__0_0.distcp", 2000); });
  EXPECT_TRUE(mentions(CheckpointReader(world(), shortened).verify().at(0),
                       {"__0_0.distcp", "'rows'", "2000 bytes"}));
  const std::string second = "model-00002-of-00002.safetensors";
  const fs::path path = copy_of("hf", [&](const fs::path& copy) { fs::remove(copy / second); });
  EXPECT_TRUE(is_refused(path, {second, "missing"}));
  tamper([&] { fs::remove(path / "model.safetensors.index.json"); });
  EXPECT_TRUE(is_refused(path, {"lacks some", "-of-00002"}));
  EXPECT_TRUE(is_refused(folder.with_file("lfs", "version https://git-lfs.github.com/spec/v1\n"),
                         {"git lfs pull"}, Kind::input));
}

TEST_F(Foreign, HolesAndOverlapsAreErrors) {
  const std::string middle = "shard-00002-model-00001-of-00001.safetensors";
  EXPECT_TRUE(
      is_refused(copy_of("hf_ranks", [&](const fs::path& copy) { fs::remove(copy / middle); }),
                 {"'w'", "no piece holds element [0, 1]"}));
  EXPECT_TRUE(is_refused(
      copy_of("hf_ranks",
              [&](const fs::path& copy) { fs::copy(copy / middle, copy / "stale.safetensors"); }),
      {"'w'", "2 pieces hold"}));
  EXPECT_TRUE(is_refused(samples() / "hf_ranks" / middle, {"give its folder"}, Kind::input));
  EXPECT_TRUE(is_refused(
      copy_of("dcp_ranks", [](const fs::path& copy) { fs::remove(copy / "__1.metadata"); }),
      {"'rows'", "no piece holds element [2, 0]"}));
}

TEST_F(Foreign, PartsAndMixturesAreNotTakenForOneWhole) {
  const std::string first = "model-00001-of-00002.safetensors";
  EXPECT_TRUE(CheckpointReader(world(), samples() / "hf" / first)
                  .info()
                  .left_out.contains("*-of-00002.safetensors"));
  const auto two_saves = [](const fs::path& copy) {
    fs::copy(copy / "__0.metadata", copy / ".metadata");
  };
  EXPECT_TRUE(is_refused(copy_of("dcp_ranks", two_saves), {"two saves"}));
  const auto lost_rank = [](const fs::path& copy) { fs::remove(copy / "__0.metadata"); };
  EXPECT_TRUE(is_refused(copy_of("dcp_ranks", lost_rank), {"__0.metadata", "missing"}));
  const auto two_models = [&](const fs::path& copy) {
    fs::remove(copy / "model.safetensors.index.json");
    fs::rename(copy / first, copy / "lora.safetensors");
  };
  EXPECT_TRUE(is_refused(copy_of("hf", two_models), {"'lora.safetensors'", "give the path of one"},
                         Kind::input));
  const auto any_names = [](const fs::path& copy) {
    fs::rename(copy / "shard-00001-model-00001-of-00001.safetensors", copy / "any.safetensors");
  };
  EXPECT_EQ(CheckpointReader(world(), copy_of("hf_ranks", any_names)).info().tensors.at(0).pieces,
            3);
}

TEST_F(Foreign, AnotherFrameworksMarkIsKept) {
  const fs::path path = safetensors(R"({"__metadata__": {"format": "flax"}})", 0);
  convert_checkpoint(world(), path, folder / "out", {.to = CheckpointFormat::hf});
  EXPECT_TRUE(mentions(read_file(folder / "out/model.safetensors"), {R"({"format":"flax"})"}));
}

TEST_F(Foreign, FileNamesCannotLeadOutside) {
  for (const char* name : {"../_0.distcp", "/_0_0.distcp", "a/../../dist"}) {
    const auto in_metadata = [&](const fs::path& copy) {
      replace_in(copy / ".metadata", "__0_0.distcp", name);
    };
    EXPECT_TRUE(is_refused(copy_of("dcp", in_metadata), {".metadata", name, "leads out"}));
    const auto in_index = [&](const fs::path& copy) {
      replace_in(copy / "model.safetensors.index.json", "model-00001", name);
    };
    EXPECT_TRUE(is_refused(copy_of("hf", in_index), {"index.json", name, "leads out"}));
  }
}

TEST_F(Foreign, SafetensorsHeadersAreChecked) {
  const auto entry = [](const char* name, const char* type, const char* shape, const char* range) {
    return std::string("\"") + name + R"(": {"dtype": ")" + type + R"(", "shape": )" + shape +
           R"(, "data_offsets": )" + range + "}";
  };
  const std::string first = "{" + entry("a", "F32", "[2]", "[0, 8]");
  EXPECT_TRUE(is_refused(safetensors(first + "}", 7), {"bytes, not"}));
  EXPECT_TRUE(is_refused(safetensors(first + "}", 9), {"bytes, not"}));
  EXPECT_TRUE(is_refused(safetensors(first + "," + entry("b", "U8", "[4]", "[4, 8]") + "}", 8),
                         {"overlap"}));
  EXPECT_TRUE(
      is_refused(safetensors(first + "," + entry("a", "U8", "[4]", "[8, 12]") + "}", 12), {"gap"}));
  EXPECT_TRUE(is_refused(safetensors(first + "," + entry("b", "U8", "[5]", "[8, 12]") + "}", 12),
                         {"'b' has 4 bytes"}));
  EXPECT_TRUE(is_refused(safetensors(first + "," + entry("b", "U8", "[-4]", "[8, 12]") + "}", 12),
                         {"[-4]"}));
  EXPECT_TRUE(is_refused(safetensors("{\"a\":" + std::string(100'000, '['), 0), {"levels deep"},
                         Kind::input));
  const CheckpointInfo info =
      CheckpointReader(world(),
                       safetensors(first + "," + entry("b", "F4", "[8]", "[8, 12]") + "}", 12))
          .info();
  EXPECT_EQ(info.tensors.size(), 1);
  EXPECT_EQ(info.left_out.at("b"), "it has the type F4");
}

TEST_F(Foreign, WhatCannotBeReadIsListedAndExplained) {
  const fs::path path = samples() / "unreadable.pt";
  const auto left_out = convert_checkpoint(world(), path, folder / "out").left_out;
  EXPECT_EQ(left_out, CheckpointReader(world(), path).info().left_out);
  EXPECT_EQ(left_out.size(), 8);
  for (const auto& [key, reason] : {std::pair("sparse", "sparse"),
                                    {"conjugate", "conjugated"},
                                    {"many_axes", "9 axes"},
                                    {"module", "BatchNorm1d"},
                                    {"by_tuple.(item 0)", "tuple"},
                                    {"twice.over", "two values"},
                                    {"scaled.(attributes)", "hold tensors"},
                                    {"ring.self", "holds itself"}}) {
    EXPECT_TRUE(mentions(left_out.at(key), {reason}));
  }
  EXPECT_TRUE(fails_with(Kind::input, {"no tensor to convert", "'module'"}, [&] {
    convert_checkpoint(world(), path, folder / "none", {.include = {"module", "twice*"}});
  }));
  float value = 0;
  State state{{"sparse", ShardedTensor::from_rank_offsets({&value, {}}, {})}};
  EXPECT_TRUE(fails_with(Kind::input, {"'sparse'", "no plain tensor"},
                         [&] { load_checkpoint(world(), path, state); }));
}

TEST_F(Foreign, OneOfWeftsOwnWithoutItsManifestIsStillDamaged) {
  SampleState sample;
  save_checkpoint(world(), folder / "own", sample.at(1));
  EXPECT_TRUE(is_refused(folder / "own/rank-00000-0.safetensors", {"whole folder"}, Kind::input));
  tamper([&] {
    fs::remove(folder / "own/manifest.json");
    fs::remove(folder / "own/index-0.bin");
  });
  EXPECT_TRUE(is_refused(folder / "own", {"manifest.json"}));
}

}  // namespace
}  // namespace weft::test
