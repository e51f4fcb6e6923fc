#include "weft/checkpoint/convert.hpp"

#include <cmath>
#include <deque>

#include "checkpoint/sample_state.hpp"
#include "support/boxes.hpp"
#include "support/tokens.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/diff.hpp"
#include "weft/core/detail/text/pattern.hpp"
#include "weft/core/float16.hpp"

namespace weft::test {
namespace {

using Format = CheckpointFormat;
using Names = std::vector<std::string>;

/// Random tensors whose bytes depend only on their places, shared out among the ranks.
struct RandomState {
  RandomState(Dice& dice, int rank, int ranks) {
    for (int number = dice.below(5); number >= 0; --number) {
      const auto type = static_cast<ElementType>(dice.below(19));
      const Shape shape = random_shape(dice);
      for (const Box& box : random_cover(dice, shape)) {
        if (dice.below(ranks) != rank) continue;
        std::string& bytes = memory.emplace_back();
        for (const std::int64_t position : positions_of(box, shape)) {
          for (std::int64_t at = 0; at < size_of(type); ++at)
            bytes += static_cast<char>(position * 31 + at * 7 + number);
        }
        state.add("t\"" + std::to_string(number),
                  ShardedTensor::at_offset({type, box.shape, bytes.data()}, shape, box.offset));
      }
    }
    state.add("grid",
              ShardedObject::of(memory.emplace_back(static_cast<std::size_t>(rank) * 50, 'x'),
                                {ranks}, {rank}));
    if (rank == 0) state.add("single", ShardedObject::of(memory.emplace_back("\xff\0", 2), {}, {}));
    state.add("step", step);
    state.add("best", best);
    state.require("seed", "é \"7\"");
  }

  std::deque<std::string> memory;
  std::int64_t step = INT64_MIN;
  double best = HUGE_VAL;
  State state;
};

class Convert : public ::testing::Test {
 protected:
  Convert() {
    State state{{"step", step}};
    for (const char* key : {"model.a.weight", "model.a.bias", "model.b.weight", "optimizer.a"})
      state.add(key, ShardedTensor::from_rank_offsets(floats, {}, {world().rank()}));
    state.add("model.ids", ShardedTensor::from_rank_offsets(ids, {}, {world().rank()}));
    save_checkpoint(world(), source, state);
  }

  [[nodiscard]] Names keys_after(ConvertOptions options) const {
    options.overwrite = true;
    convert_checkpoint(world(), source, target, options);
    const CheckpointInfo info = CheckpointReader(world(), target).info();
    Names keys;
    for (const TensorInfo& tensor : info.tensors) keys.push_back(tensor.key);
    for (const auto& [key, value] : info.common) keys.push_back(key);
    return keys;
  }

  [[nodiscard]] ::testing::AssertionResult refuses(const ConvertOptions& options,
                                                   Phrases phrases) const {
    return fails_with(Kind::input, phrases,
                      [&] { convert_checkpoint(world(), source, target, options); });
  }

  const SharedFolder folder;
  const fs::path source = folder / "source";
  const fs::path target = folder / "target";
  std::vector<float> floats{1.00390625F, 1.01171875F, -3, 1e-3F};
  std::vector<std::int64_t> ids{1, 2, 3};
  std::int64_t step = 5;
};

TEST_F(Convert, AnyChainOfFormatsAndRanksKeepsAllThatIsNotListed) {
  for (std::uint64_t seed = 0; seed < 25; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const FineGrain grain(dice);
    const SharedFolder scratch;
    if (seed % 2 == 0)
      detail::granularity().share_bytes = 1;  // which makes several DCP items of a part
    save_checkpoint(world(), scratch / "0",
                    RandomState(dice, world().rank(), world().size()).state);
    for (int hop = 0; hop < 3; ++hop) {
      const fs::path from = scratch / std::to_string(hop);
      const fs::path to = scratch / std::to_string(hop + 1);
      const ConvertOptions options{.to = static_cast<Format>(dice.below(3)),
                                   .max_shard_bytes = 1 + dice.below(999)};
      on_first_ranks(1 + dice.below(world().size()), [&](const Communicator& ranks) {
        const ConvertReport report = convert_checkpoint(ranks, from, to, options);
        EXPECT_EQ(CheckpointReader(ranks, to).info().format, options.to);
        EXPECT_TRUE(report.left_out.empty() || options.to == Format::hf);
        const std::vector<Difference> differences = diff_checkpoints(ranks, from, to);
        EXPECT_EQ(differences.size(), report.left_out.size());
        for (const Difference& difference : differences) {
          EXPECT_TRUE(report.left_out.contains(difference.key)) << difference.key;
          EXPECT_EQ(difference.how, "only in the first");
        }
      });
    }
  }
}

TEST_F(Convert, AHuggingFaceFolderHasTheSameBytesFromAnyRanks) {
  Dice dice(1);
  const FineGrain grain(dice);
  SampleState sample(999);
  save_checkpoint(world(), source, sample.at(1));
  convert_checkpoint(world(), source, target, {.to = Format::hf});
  on_first_ranks(1, [&](const Communicator& ranks) {
    convert_checkpoint(ranks, source, folder / "alone", {.to = Format::hf});
    EXPECT_EQ(names_in(target), Names{"model.safetensors"});
    EXPECT_EQ(contents_of(folder / "alone"), contents_of(target));
  });
}

TEST_F(Convert, RanksShareOneTensorEvenly) {
  Dice dice(1);
  const FineGrain grain(dice);
  SampleState sample(1000);
  on_first_ranks(1, [&](const Communicator& ranks) {
    save_checkpoint(
        ranks, source,
        {{"w", ShardedTensor::from_rank_offsets({sample.values.data(), {1, 100, 10}}, {})}});
  });
  convert_checkpoint(world(), source, target);
  const fs::path own = target / ("rank-0000" + std::to_string(world().rank()) + "-0.safetensors");
  EXPECT_NEAR(static_cast<double>(fs::file_size(own) % 4096), 4000.0 / world().size(), 40);
}

TEST_F(Convert, ShardsKeepToTheirSize) {
  convert_checkpoint(world(), source, target, {.to = Format::hf, .max_shard_bytes = 40});
  EXPECT_EQ(names_in(target),
            (Names{"model-00001-of-00003.safetensors", "model-00002-of-00003.safetensors",
                   "model-00003-of-00003.safetensors", "model.safetensors.index.json"}));
  EXPECT_TRUE(
      mentions(read_file(target / "model.safetensors.index.json"),
               {R"("total_size": 88)", R"("model.ids": "model-00002-of-00003.safetensors")"}));
}

TEST_F(Convert, KeysAreSelectedAndRenamed) {
  EXPECT_EQ(keys_after({.include = {"*.weight", "step"}, .exclude = {"*.b.*"}}),
            (Names{"model.a.weight", "step"}));
  EXPECT_EQ(keys_after({.exclude = {"optimizer.*"},
                        .rename = {{"model.*", "*"}, {"*.*", "layers.*_*"}, {"step", "at"}}}),
            (Names{"ids", "layers.a_bias", "layers.a_weight", "layers.b_weight", "at"}));
}

TEST_F(Convert, MistakenOptionsAreRefused) {
  EXPECT_TRUE(refuses({.include = {"model"}}, {"'model' matches no key"}));
  EXPECT_TRUE(refuses({.rename = {{"Model.*", "*"}}}, {"'Model.*' matches no key"}));
  EXPECT_TRUE(
      refuses({.rename = {{"*.weight", "w"}}}, {"'model.a.weight' and 'model.b.weight'", "'w'"}));
  EXPECT_TRUE(refuses({.rename = {{"step", "model.ids"}}}, {"both be named 'model.ids'"}));
  EXPECT_TRUE(refuses({.rename = {{"step", ""}}}, {"no key can be"}));
  EXPECT_TRUE(refuses({.rename = {{"step", "*"}}}, {"no more *"}));
  EXPECT_TRUE(refuses({.cast = ElementType::i8}, {"I8"}));
  EXPECT_TRUE(refuses({.to = Format::megatron}, {"megatron"}));
  EXPECT_EQ(names_in(folder.path()), Names{"source"});
}

TEST_F(Convert, FloatsAloneAreCastAndTiesGoToEven) {
  convert_checkpoint(world(), source, target,
                     {.to = Format::dcp, .cast = ElementType::bf16, .no_cast = {"*.bias"}});
  std::vector<BFloat16> narrow(4);
  std::vector<std::int64_t> loaded(3);
  State state{{"optimizer.a", ShardedTensor::from_rank_offsets(narrow, {})},
              {"model.ids", ShardedTensor::from_rank_offsets(loaded, {})}};
  load_checkpoint(world(), target, state);
  EXPECT_EQ(static_cast<float>(narrow[0]), 1);
  EXPECT_EQ(static_cast<float>(narrow[1]), 1.015625F);
  EXPECT_EQ(loaded, ids);
  EXPECT_EQ(CheckpointReader(world(), target).info().tensors[0].type, ElementType::f32);
}

TEST_F(Convert, ConfigFilesTravelAndOtherFilesAreListed) {
  tamper([&] {
    fs::create_symlink(write_file(folder / "blob", "{}"), source / "config.json");
    write_file(source / "tokenizer.json", "t");
    write_file(source / "notes.txt", "n");
  });
  const ConvertReport report = convert_checkpoint(world(), source, target, {.to = Format::dcp});
  EXPECT_EQ(report.copied_files, (Names{"config.json", "tokenizer.json"}));
  EXPECT_EQ(report.left_out.size(), 1);
  EXPECT_TRUE(report.left_out.contains("notes.txt"));
  EXPECT_FALSE(fs::is_symlink(target / "config.json"));
  EXPECT_EQ(read_file(target / "config.json"), "{}");
}

TEST_F(Convert, NothingIsOverwrittenUnasked) {
  convert_checkpoint(world(), source, target, {.to = Format::hf});
  EXPECT_TRUE(refuses({}, {"exists", "overwrite"}));
  tamper([&] {
    write_file(target / "config.json", "mine");
    fs::create_symlink(target / "model.safetensors", source / "link");
  });
  const std::string before = contents_of(target);
  EXPECT_TRUE(refuses({.overwrite = true}, {"would delete 'config.json'"}));
  const auto refuses_target = [&](const fs::path& from, const fs::path& to, Phrases phrases) {
    return fails_with(Kind::input, phrases,
                      [&] { convert_checkpoint(world(), from, to, {.overwrite = true}); });
  };
  EXPECT_TRUE(refuses_target(source, source / ".", {"holds the source"}));
  EXPECT_TRUE(refuses_target(target / "model.safetensors", target, {"holds the source"}));
  EXPECT_TRUE(refuses_target(source / "link", target, {"holds the source"}));
  const SharedFolder working;
  const fs::path start = fs::current_path();
  fs::current_path(working.path());
  EXPECT_NO_THROW(convert_checkpoint(world(), source, "."));
  EXPECT_TRUE(is_checkpoint(working.path()));
  fs::current_path(start);
  EXPECT_TRUE(refuses_target(source, folder.path(), {"not a checkpoint folder"}));
  EXPECT_TRUE(refuses_target(source, target / "config.json", {"not a checkpoint folder"}));
  EXPECT_TRUE(fails_with(Kind::stopped, {"stopped before"}, [&] {
    convert_checkpoint(world(), source, folder / "new", {.should_stop = [] { return true; }});
  }));
  EXPECT_EQ(contents_of(target), before);
  tamper([&] {
    EXPECT_EQ(names_in(folder.path()), (Names{".new.weft-partial-resume", "source", "target"}));
  });
}

TEST(Patterns, AgreeWithABacktrackingSearch) {
  const std::function<bool(std::string_view, std::string_view)> matches = [&](auto pattern,
                                                                              auto text) {
    if (pattern.empty()) return text.empty();
    if (pattern[0] == '*')
      return matches(pattern.substr(1), text) ||
             (!text.empty() && matches(pattern, text.substr(1)));
    return !text.empty() && text[0] == pattern[0] && matches(pattern.substr(1), text.substr(1));
  };
  Dice dice(0);
  const auto draw = [&](int letters) {
    std::string text(dice.below(7U), ' ');
    for (char& letter : text) letter = "ab*"[dice.below(letters)];
    return text;
  };
  for (int round = 0; round < 5000; ++round) {
    const std::string pattern = draw(3);
    const std::string text = draw(2);
    EXPECT_EQ(detail::match(pattern, text).has_value(), matches(pattern, text))
        << pattern << ' ' << text;
  }
}

}  // namespace
}  // namespace weft::test
