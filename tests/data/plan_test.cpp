#include "data/batches.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/reader.hpp"
#include "weft/data/pack.hpp"
#include "weft/reshard/reshard.hpp"

namespace weft::test {
namespace {

/// Source n has some ids from 1000 n on, and a sample is one of them.
class Planning : public ::testing::Test {
 protected:
  Planning() {
    for (std::int64_t number = 0; number < 6; ++number) {
      const std::string bytes = stored_as<std::uint16_t>(counting(10 + 7 * number, 1000 * number));
      sources.push_back(open_tokens(folder.with_file(std::to_string(number) + ".bin", bytes),
                                    {.type = ElementType::u16}));
    }
  }

  /// Some of the sources, in any order, of which some may have no weight.
  Mix any_mix(Dice& dice) const {
    Mix mix;
    for (const Tokens& tokens : sources) {
      if (dice.below(3) == 0) continue;
      mix.insert(mix.begin() + dice.below(std::ssize(mix) + 1), {tokens, 0.3 * dice.below(5)});
    }
    if (mix.empty()) mix.push_back({sources[0]});
    mix[dice.below(mix.size())].weight = 1;
    return mix;
  }

  [[nodiscard]] TokensByStep unbroken(const Mix& mix, const LoaderOptions& options) const {
    Loader loader(alone, mix, options);
    const std::int64_t total = loader.total_steps();
    TokensByStep steps = steps_of(alone, loader);
    EXPECT_TRUE(loader.step() == total && loader.total_steps() == total);
    return steps;
  }

  /// Deals the samples out one by one, with a counter for each source.
  static TokensByStep plain_model(const Mix& first, const LoaderOptions& options) {
    std::map<std::string, std::int64_t> given;
    const Mix* mix = &first;
    std::int64_t sample = 0;  // of the stage
    TokensByStep steps;
    for (std::int64_t step = 0; step < options.steps; ++step) {
      for (const MixStage& stage : options.stages) {
        if (stage.first_step == step) std::tie(mix, sample) = std::pair(&stage.mix, 0);
      }
      const Samples turns(*mix, {.block_size = 1});
      for (std::int64_t row = 0; row < options.global_batch; ++row) {
        const Tokens& tokens = (*mix)[turns.locate(sample++).source].tokens;
        const auto at = static_cast<std::size_t>(given[tokens.fingerprint()]++ % tokens.size());
        steps[step].push_back(all_of(tokens)[at]);
      }
      for (const auto& [from, count] : options.skip) {
        if (step >= from && step < from + count) steps.erase(step);
      }
    }
    return steps;
  }

  /// Runs up to a step, and saves.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  TokensByStep first_launch(const Mix& mix, const LoaderOptions& options,
                            std::int64_t until) const {
    Loader loader(world(), mix, options);
    TokensByStep steps = steps_of(world(), loader, until);
    save_checkpoint(world(), folder / "c", {{"loader", loader}});
    return steps;
  }

  [[nodiscard]] Loader resumed(const Mix& mix, const LoaderOptions& options) const {
    Loader loader(world(), mix, options);
    State state{{"loader", loader}};
    load_checkpoint(world(), folder / "c", state);
    return loader;
  }

  const SharedFolder folder;
  const Communicator alone = world().split(world().rank(), 0, "alone");
  std::vector<Tokens> sources;
};

TEST_F(Planning, StagesAndSkipsAreThoseOfAPlainModel) {
  for (std::uint64_t seed = 0; seed < 25; ++seed) {
    Dice dice(seed);
    const Mix mix = any_mix(dice);
    LoaderOptions options{.block_size = 1,
                          .global_batch = 1 + dice.below(9),
                          .steps = 20,
                          .shuffle = false,
                          .prefetch = dice.below(3)};
    for (std::int64_t step = 1 + dice.below(8); step < 24; step += 1 + dice.below(8))
      options.stages.push_back({step, any_mix(dice)});
    for (int left = dice.below(5); left > 0; --left)
      options.skip.push_back({dice.below(22), dice.below(6)});
    const TokensByStep expected = plain_model(mix, options);
    EXPECT_EQ(unbroken(mix, options), expected) << "seed " << seed;
    Loader shared(world(), mix, options);
    EXPECT_EQ(steps_of(world(), shared), expected) << "seed " << seed;
  }
}

TEST_F(Planning, APlanThatGrowsAtEachLaunchGivesTheBatchesOfTheLastPlan) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    Dice dice(seed);
    const Mix mix = any_mix(dice);
    LoaderOptions options{
        .block_size = 2, .global_batch = 1 + dice.below(9), .steps = 60, .seed = seed};
    TokensByStep joined = first_launch(mix, options, 1 + dice.below(5));
    for (int launch = 0; launch < 4; ++launch) {
      const std::int64_t now = joined.rbegin()->first + 1;
      std::erase_if(options.stages, [&](const MixStage& one) { return one.first_step >= now; });
      options.stages.push_back({now + dice.below(4), any_mix(dice)});
      if (dice.below(2) == 0) options.skip.push_back({now + dice.below(3), 1 + dice.below(3)});
      Loader loader = resumed(mix, options);
      EXPECT_EQ(loader.step(), now);
      joined.merge(steps_of(world(), loader, launch == 3 ? 60 : now + 1 + dice.below(5)));
      save_checkpoint(world(), folder / "c", {{"loader", loader}});
    }
    EXPECT_EQ(joined, unbroken(mix, options)) << "seed " << seed;
  }
}

TEST_F(Planning, EachSourceFinishesItsShuffledEpochAcrossStages) {
  const TokensByStep steps = unbroken(
      {{sources[0]}, {sources[1]}}, {.block_size = 1,
                                     .global_batch = 3,
                                     .steps = 40,
                                     .stages = {{2, {{sources[2]}, {sources[1], 2}}},
                                                {5, {{sources[1]}, {sources[2]}, {sources[0]}}}}});
  std::array<Ids, 3> served;
  for (const auto& [step, ids] : steps) {
    for (const std::int64_t id : ids) served.at(static_cast<std::size_t>(id / 1000)).push_back(id);
  }
  for (std::size_t source = 0; source < served.size(); ++source) {
    const Ids all = all_of(sources[source]);
    ASSERT_GE(served[source].size(), all.size());
    EXPECT_TRUE(std::is_permutation(all.begin(), all.end(), served[source].begin()));
  }
}

TEST_F(Planning, AFarStepIsFoundAtOnce) {
  constexpr std::int64_t far = 1'000'000'000'000'001;
  Loader loader(world(), {{sources[0]}, {sources[1]}},
                {.block_size = 1,
                 .global_batch = 2,
                 .steps = far + 1,
                 .shuffle = false,
                 .stages = {{far, {{sources[0]}}}},
                 .skip = {{0, far}}});
  EXPECT_EQ(steps_of(world(), loader), (TokensByStep{{far, {1, 2}}}));
}

TEST_F(Planning, AChangeOfThePastIsRefusedBeforeAnythingIsLoaded) {
  const Mix mix{{sources[0]}, {sources[1]}};
  const Mix later{{sources[2]}};
  const LoaderOptions saved{
      .block_size = 1, .global_batch = 2, .steps = 20, .stages = {{3, later}}, .skip = {{4, 2}}};
  first_launch(mix, saved, 8);
  const auto refuses = [&](const Mix& first, std::vector<MixStage> stages,
                           std::vector<Segment> skip, Phrases phrases) {
    LoaderOptions options = saved;
    options.stages = std::move(stages);
    options.skip = std::move(skip);
    Loader loader(world(), first, options);
    State state{{"loader", loader}};
    EXPECT_TRUE(
        fails_with(Kind::input, phrases, [&] { load_checkpoint(world(), folder / "c", state); }));
    EXPECT_EQ(loader.step(), 0);
  };
  refuses(mix, {}, {{4, 2}}, {"stages differ from step 3", "at step 8", "step 3 or earlier"});
  refuses(mix, {{3, mix}}, {{4, 2}}, {"stages differ from step 3"});
  refuses(mix, {{3, later}, {7, mix}}, {{4, 2}}, {"stages differ from step 7"});
  refuses(mix, {{3, later}}, {}, {"skips step 4"});
  refuses(mix, {{3, later}}, {{4, 3}}, {"skips step 6"});
  refuses(mix, {{3, later}}, {{4, 2}, {7, 5}}, {"skips step 7"});
  refuses({{sources[0]}, {sources[1]}, {sources[2], 0}}, {{3, later}}, {{4, 2}},
          {"first mix cannot change", "stage from step 8 on"});
}

TEST_F(Planning, TheCheckpointRecordsThePlanAndNothingNewWithoutOne) {
  const auto stored = [&] { return CheckpointReader(world(), folder / "c").info().settings; };
  LoaderOptions options{.block_size = 1, .global_batch = 2, .steps = 9};
  first_launch({{sources[0]}}, options, 2);
  auto expected = stored();
  EXPECT_EQ(expected.at("loader.data"), "10 tokens (" + sources[0].fingerprint() + ")");

  options.stages = {{2, {{sources[1]}}}};
  options.skip = {{6, 2}, {5, 1}};
  Loader loader = resumed({{sources[0]}}, options);
  save_checkpoint(world(), folder / "c", {{"loader", loader}});
  expected.at("loader.data") +=
      "; from step 2: 17 tokens (" + sources[1].fingerprint() + "); without steps 5 to 7";
  EXPECT_EQ(stored(), expected);
}

TEST_F(Planning, ANestedStateAndAReshardJudgeThePlanToo) {
  LoaderOptions options{.block_size = 1, .global_batch = 2, .steps = 9};
  Loader from(world(), sources[0], options);
  options.skip = {{3, 1}};
  Loader to(world(), sources[0], options);
  State source;
  State target;
  source.add("job", State{{"loader", from}});
  target.add("job", State{{"loader", to}});
  from.seek(3);
  reshard(world(), source, target);
  EXPECT_EQ(to.step(), 3);
  from.seek(4);
  EXPECT_TRUE(fails_with(Kind::input, {"job.loader.data", "skips step 3"},
                         [&] { reshard(world(), source, target); }));
}

TEST_F(Planning, WithWholeStepsARunMadeLongerIsAnUnbrokenOne) {
  const Mix mix{{sources[0]}};
  const LoaderOptions options{.block_size = 1, .global_batch = 4, .epochs = 3, .whole_steps = true};
  TokensByStep expected = unbroken(mix, options);
  EXPECT_TRUE(expected.size() == 8 && expected.at(7).size() == 4);
  for (const bool was_whole : {true, false}) {
    TokensByStep joined =
        first_launch(mix, {.block_size = 1, .global_batch = 4, .whole_steps = was_whole}, 99);
    Loader loader = resumed(mix, options);
    EXPECT_EQ(loader.total_steps(), 8);
    joined.merge(steps_of(world(), loader));
    if (!was_whole) expected.at(2).resize(2);
    EXPECT_EQ(joined, expected);
  }
}

TEST_F(Planning, AfterAShortStepASkipLeavesTheOtherBatchesAsTheyWere) {
  const Mix mix{{sources[0]}};
  LoaderOptions options{.block_size = 1, .global_batch = 4};
  first_launch(mix, options, 99);
  options.epochs = 4;
  Loader plain = resumed(mix, options);
  TokensByStep expected = steps_of(world(), plain);
  expected.erase(3);
  expected.erase(6);
  options.skip = {{3, 1}, {6, 1}};
  Loader skipping = resumed(mix, options);
  EXPECT_EQ(steps_of(world(), skipping), expected);
}

TEST_F(Planning, BadPlansFailOnAllRanks) {
  const Mix mix{{sources[0]}};
  const auto refuses = [&](const LoaderOptions& options, Phrases phrases) {
    EXPECT_TRUE(fails_with(Kind::input, phrases, [&] { Loader(world(), mix, options); }));
  };
  refuses({.block_size = 1, .stages = {{0, mix}}}, {"starts at step 0", "use 1 to"});
  refuses({.block_size = 1, .stages = {{5, mix}, {5, mix}}}, {"starts at step 5", "use 6 to"});
  refuses({.block_size = 1, .stages = {{INT64_MAX, mix}}}, {"starts at step 9223"});
  refuses({.block_size = 1, .stages = {{5, {}}}}, {"stage from step 5", "weight above 0"});
  refuses({.block_size = 2, .stages = {{5, {{sources[1].slice(0, 1)}}}}}, {"less than one block"});
  refuses({.block_size = 1, .skip = {{-1, 2}}}, {"cannot skip 2 steps from step -1"});
  refuses({.block_size = 1, .skip = {{1, INT64_MAX}}}, {"cannot skip"});
  if (world().size() > 1) refuses({.block_size = 1, .skip = {{world().rank(), 1}}}, {"loader"});

  for (const char* word : {"a", "b"})
    pack_dataset(world(), {folder.with_file("in", word)}, folder / word, {.min_count = 1});
  refuses({.block_size = 1,
           .stages = {{1, {{open_tokens(folder / "a")}}}, {2, {{open_tokens(folder / "b")}}}}},
          {"different vocabularies"});
}

}  // namespace
}  // namespace weft::test
