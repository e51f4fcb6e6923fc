// Folders of weights that are ambiguous, lose values, or change meanwhile.
#include "support/messages.hpp"
#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/convert.hpp"

namespace weft::test {
namespace {

class Weights : public ::testing::Test {
 protected:
  /// With the scalars "a" and "b".
  fs::path shard(const std::string& name, std::int64_t a, std::int64_t b,
                 const std::string& lead = "") {
    const std::string header =
        lead + R"({"a": {"dtype": "F32", "shape": [], "data_offsets": [0, 4]},
                                         "b": {"dtype": "F32", "shape": [], "data_offsets": [4, 8]}})";
    return folder.with_file(
        name, stored_as<std::int64_t>({std::ssize(header)}) + header + stored_as<float>({a, b}));
  }

  fs::path index(const std::string& name, const std::string& file_of_a,
                 const std::string& file_of_b) {
    return folder.with_file(
        name, R"({"metadata": {"loss": NaN, "note": "\ud800"}, "weight_map": {"a": ")" + file_of_a +
                  R"(", "b": ")" + file_of_b + "\"}}");
  }

  static std::pair<float, float> values_in(const fs::path& path) {
    std::pair<float, float> values;
    State state{{"a", ShardedTensor::from_rank_offsets({&values.first, {}}, {})},
                {"b", ShardedTensor::from_rank_offsets({&values.second, {}}, {})}};
    load_checkpoint(world(), path, state);
    return values;
  }

  [[nodiscard]] std::string warnings() const {
    return world().broadcast(messages.text_of(Message::Kind::warning));
  }

  const SharedFolder folder;
  const SharedFolder elsewhere;
  const MessageLog messages;
};

TEST_F(Weights, AnIndexDecidesWhateverElseIsThere) {
  shard("1.safetensors", 1, -1);
  shard("2.safetensors", -2, 2, " \n");
  index("model.safetensors.index.json", "1.safetensors", "2.safetensors");
  EXPECT_EQ(values_in(folder.path()), std::pair(1.F, 2.F));
  EXPECT_EQ(warnings(), "");
  shard("model.safetensors", 7, 7);
  EXPECT_EQ(values_in(folder.path()), std::pair(1.F, 2.F));
  EXPECT_TRUE(
      mentions(warnings(), {"by 'model.safetensors.index.json', and not 'model.safetensors'"}));
  const fs::path variant =
      index("model.safetensors.index.fp16.json", "2.safetensors", "1.safetensors");
  EXPECT_EQ(values_in(variant), std::pair(-2.F, -1.F));

  index("model.safetensors.index.json", "gone-1.safetensors", "gone-2.safetensors");
  EXPECT_EQ(values_in(folder.path()), std::pair(7.F, 7.F));
  EXPECT_TRUE(mentions(warnings(), {"by 'model.safetensors', and not 'model.safetensors.index"}));
}

TEST_F(Weights, ThatArePassedOverAreNamedUnlessTheyAreTheSameModel) {
  (void)folder.with_file("pytorch_model.bin", "");
  (void)folder.with_file("model.safetensors.index.json", "{");
  const fs::path path = shard("model.safetensors", 1, 2);
  EXPECT_EQ(values_in(folder.path()), std::pair(1.F, 2.F));
  EXPECT_TRUE(mentions(warnings(), {"and not 'model.safetensors.index.json';"}));
  tamper([&] {
    fs::remove(folder / "model.safetensors.index.json");
    fs::rename(path, folder / "head.safetensors");
  });
  values_in(folder.path());
  EXPECT_TRUE(mentions(warnings(), {"by 'head.safetensors', and not 'pytorch_model.bin'"}));
}

TEST_F(Weights, ANameThatAnIndexHasTwiceIsWarnedOf) {
  shard("1.safetensors", 1, 1);
  shard("2.safetensors", 2, 2);
  const fs::path path =
      index("m.index.json", R"(1.safetensors", "a": "2.safetensors)", "1.safetensors");
  EXPECT_EQ(values_in(path), std::pair(2.F, 1.F));
  EXPECT_TRUE(mentions(warnings(), {"the name \"a\" twice"}));
}

TEST_F(Weights, KeepTheNameThatTheirLibraryLooksFor) {
  const auto names_after = [&](const fs::path& source, CheckpointFormat format,
                               const char* target) {
    convert_checkpoint(world(), source, elsewhere / target, {.to = format});
    return names_in(elsewhere / target);
  };
  EXPECT_EQ(names_after(shard("diffusion_pytorch_model.fp16.safetensors", 1, 2),
                        CheckpointFormat::hf, "unet")
                .at(0),
            "diffusion_pytorch_model.safetensors");
  (void)folder.with_file("adapter_config.json", "{}");
  names_after(shard("adapter_model.safetensors", 1, 2), CheckpointFormat::weft, "own");
  EXPECT_EQ(names_after(elsewhere / "own", CheckpointFormat::hf, "adapter").at(1),
            "adapter_model.safetensors");
}

TEST_F(Weights, ACastOrACutThatLosesValuesSaysSo) {
  convert_checkpoint(world(), shard("fits.safetensors", 65519, 0), elsewhere / "1",
                     {.cast = ElementType::f16});
  EXPECT_EQ(warnings(), "");
  convert_checkpoint(world(), shard("large.safetensors", 65520, -70000), elsewhere / "2",
                     {.cast = ElementType::f16});
  EXPECT_TRUE(mentions(warnings(), {"2 of the values of 'a' and 1 more tensors overflowed"}));

  std::vector<double> wide{1e-60, 1e60, 1};
  std::vector<float> narrow(2);
  const ShardOptions copy{.replica_id = world().rank(), .allow_shape_mismatch = true};
  save_checkpoint(world(), elsewhere / "3",
                  State{{"v", ShardedTensor::from_rank_offsets(wide, {}, copy)}});
  State state{{"v", ShardedTensor::from_rank_offsets(narrow, {}, copy)}};
  load_checkpoint(world(), elsewhere / "3", state, {.allow_cast = true});
  EXPECT_TRUE(mentions(warnings(), {"of 'v' overflowed", "of 'v' underflowed to 0"}));
  EXPECT_TRUE(world().any(
      static_cast<bool>(mentions(messages.text_of(Message::Kind::warning), {"is cut to [2]"}))));
}

TEST_F(Weights, OfRanksWhoseNumberIsNotRecordedAreWarnedOf) {
  for (const char* name : {"hf_ranks", "dcp_ranks"}) {
    tamper([&] { fs::copy(stored("checkpoint/data/foreign") / name, folder / name); });
    const CheckpointReader reader(world(), folder / name);
  }
  EXPECT_TRUE(mentions(
      warnings(), {"hf_ranks' has the files of 3 ranks", "dcp_ranks' has the files of 2 ranks"}));
}

TEST_F(Weights, ThatGoOrChangeMeanwhileAreNotCalledDamaged) {
  convert_checkpoint(world(), shard("model.safetensors", 1, 2), elsewhere / "own");
  const CheckpointReader own(world(), elsewhere / "own");
  const CheckpointReader foreign(world(), folder.path());
  tamper([&] { fs::remove_all(elsewhere / "own"); });
  shard("model.safetensors", 3, 4, "  ");
  EXPECT_TRUE(fails_with(Kind::io, {"own' was removed"}, [&] { (void)own.verify(); }));
  EXPECT_TRUE(
      fails_with(Kind::io, {"model.safetensors' went from"}, [&] { (void)foreign.verify(); }));
}

TEST_F(Weights, OfAnotherSortAreNotCalledDamaged) {
  for (const auto& [name, bytes] :
       {std::pair("model.gguf", "GGUF and the rest"), {"config.json", "{}"}}) {
    const fs::path path = folder.with_file(name, bytes);
    EXPECT_TRUE(fails_with(Kind::input, {name}, [&] { CheckpointReader(world(), path); }));
  }
}

}  // namespace
}  // namespace weft::test
