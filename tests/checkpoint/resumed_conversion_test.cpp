// Conversions that are stopped, and go on in another launch on other ranks.
#include <array>

#include "support/messages.hpp"
#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/convert.hpp"
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/comm/detail/patterns/heartbeat.hpp"

namespace weft::test {
namespace {

constexpr std::array target_formats{CheckpointFormat::weft, CheckpointFormat::hf,
                                    CheckpointFormat::dcp};

class ResumedConversion : public ::testing::Test {
 protected:
  static constexpr int unlimited = INT32_MAX;

  struct Launch {
    bool has_finished = false;
    int beats = 0;
    std::string progress = {};
    std::string warnings = {};
  };

  // Steps of 4 KiB, with a beat for each portion of them.
  void SetUp() override { detail::granularity() = {32, 64, 64, 2, 1 << 10}; }
  void TearDown() override {
    detail::granularity() = sizes_;
    detail::Heartbeat::interval() = interval_;
  }

  /// Tensors whose pieces lie side by side, and of which a cast to f16 loses values; objects; and
  /// things with no bytes.
  void make_source(CheckpointFormat format, std::int64_t rows = 500) const {
    const int rank = world().rank();
    std::vector<float> values(static_cast<std::size_t>(rows) * 24);
    Dice dice(static_cast<std::uint64_t>(rank));
    for (float& value : values) value = dice.signed_unit() * (dice.below(9) == 0 ? 1e6F : 1e-6F);
    const std::int64_t columns = 24 / world().size();
    std::string object(static_cast<std::size_t>(rank) * 300, 'x');
    std::int64_t step = 3;
    State state{{"step", step}, {"objects", ShardedObject::of(object, {world().size()}, {rank})}};
    state.add("large", ShardedTensor::from_rank_offsets({values.data(), {rows, columns}},
                                                        {{1, rank, world().size()}}));
    for (const std::int64_t length : {0, 1, 50, 700}) {
      state.add("small." + std::to_string(length),
                ShardedTensor::from_rank_offsets({values.data(), {length}}, {}, {rank}));
    }
    save_checkpoint(world(), folder / "saved", state);
    convert_checkpoint(world(), folder / "saved", source, {.to = format, .overwrite = true});
  }

  /// Asks for a stop at beat number `last_beat`. The result is the same on all ranks.
  [[nodiscard]] Launch launch(int count, ConvertOptions options, int last_beat,
                              const fs::path& to) const {
    const MessageLog log;
    int beats = 0;
    bool has_finished = false;
    options.should_stop = [&] { return ++beats >= last_beat; };
    detail::Heartbeat::interval() = {};
    on_first_ranks(count, [&](const Communicator& ranks) {
      try {
        convert_checkpoint(ranks, source, to, options);
        has_finished = true;
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), Kind::stopped) << error.what();
      }
    });
    detail::Heartbeat::interval() = interval_;
    return {world().any(has_finished), world().all_reduce(beats, Reduction::max),
            world().broadcast(log.text_of(Message::Kind::progress)),
            world().broadcast(log.text_of(Message::Kind::warning))};
  }

  /// Stops a conversion on one rank halfway, and returns an unbroken one.
  [[nodiscard]] Launch stop_halfway(const ConvertOptions& options) const {
    tamper([&] {
      for (const fs::path& path : {target, unbroken}) fs::remove_all(path);
    });
    Launch whole = launch(1, options, unlimited, unbroken);
    EXPECT_FALSE(launch(1, options, whole.beats / 2, target).has_finished);
    EXPECT_FALSE(fs::exists(target));
    return whole;
  }

  [[nodiscard]] fs::path first_kept_file() const { return kept / names_in(kept).at(0); }

  const SharedFolder folder;
  const fs::path source = folder / "source";
  const fs::path target = folder / "target";
  const fs::path unbroken = folder / "unbroken";
  const fs::path kept = folder / ".target.weft-partial-resume/output";

 private:
  detail::Granularity sizes_ = detail::granularity();
  std::chrono::milliseconds interval_ = detail::Heartbeat::interval();
};

TEST_F(ResumedConversion, GivesTheBytesAndWarningsOfAnUnbrokenOneOnAnyRanks) {
  for (std::uint64_t seed = 0; seed < 9; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    make_source(target_formats.at(seed % 3));
    ConvertOptions options{.to = target_formats.at(seed / 3),
                           .max_shard_bytes = 1 + dice.below(60'000)};
    if (seed % 2 == 0) options.cast = ElementType::f16;
    const int first_ranks = 1 + dice.below(world().size());
    const Launch whole = launch(first_ranks, options, unlimited, unbroken);
    EXPECT_EQ(whole.warnings.find("overflowed") != std::string::npos, options.cast.has_value());

    // A launch that keeps nothing fixes no layout.
    Launch last;
    for (int beat = 1 + dice.below(40); !fs::exists(kept) && !last.has_finished; beat += 15)
      last = launch(first_ranks, options, beat, target);
    EXPECT_FALSE(last.has_finished);
    for (int launches = 0; !last.has_finished && launches < 100; ++launches) {
      last = launch(1 + dice.below(world().size()), options, 1 + dice.below(150), target);
      EXPECT_TRUE(mentions(last.progress, {"resuming: "}));
    }
    EXPECT_EQ(last.warnings, whole.warnings);
    tamper([&] {
      EXPECT_TRUE(contents_of(target) == contents_of(unbroken));
      for (const fs::path& path : {target, unbroken}) fs::remove_all(path);
      EXPECT_EQ(names_in(folder.path()), (std::vector<std::string>{"saved", "source"}));
    });
  }
}

TEST_F(ResumedConversion, DoesNotRepeatWhatItFinishedOfOneTensor) {
  make_source(CheckpointFormat::dcp);
  for (const CheckpointFormat format : target_formats) {
    const ConvertOptions options{.to = format, .include = {"large"}};
    const Launch whole = stop_halfway(options);
    const std::string name = first_kept_file().filename();
    const std::size_t byte = format == CheckpointFormat::weft ? 30'000 : 10'000;  // past the header
    tamper([&] { flip_bit(kept / name, byte); });
    const Launch rest = launch(1, options, unlimited, target);
    EXPECT_TRUE(mentions(rest.progress, {"resuming: ", "of 48000 bytes"}));
    // Reading the source again for its CRCs would count too.
    EXPECT_LT(rest.beats, whole.beats * 6 / 10);
    tamper([&] {
      flip_bit(target / name, byte);
      EXPECT_TRUE(contents_of(target) == contents_of(unbroken));
    });
  }
}

TEST_F(ResumedConversion, ToHuggingFaceUsesTheRanksThatItGains) {
  make_source(CheckpointFormat::weft, 3000);
  const ConvertOptions options{.to = CheckpointFormat::hf, .include = {"large"}};
  const Launch whole = stop_halfway(options);
  const Launch rest = launch(world().size(), options, unlimited, target);
  EXPECT_LT(rest.beats, whole.beats * 3 / 4 / world().size());
  EXPECT_TRUE(contents_of(target) == contents_of(unbroken));
}

TEST_F(ResumedConversion, StartsAfreshAfterAChange) {
  make_source(CheckpointFormat::weft);
  for (const CheckpointFormat format : target_formats) {
    ConvertOptions options{.to = format};
    const std::vector<std::function<void()>> changes{
        [&] {
          options.rename = {{"large", "big"}};
        },
        [&] { options.cast = ElementType::f64; },
        [&] { make_source(CheckpointFormat::hf, 200); },
        [&] {
          tamper([&] {
            const fs::path path = source / "model.safetensors";
            flip_bit(path, 5000);
            fs::last_write_time(path, fs::last_write_time(path) + std::chrono::seconds(1));
          });
        },
        [&] { tamper([&] { fs::remove(first_kept_file()); }); },
        [&] { tamper([&] { fs::resize_file(first_kept_file(), 5000); }); }};
    for (const auto& change : changes) {
      (void)stop_halfway(options);
      change();
      const Launch next = launch(world().size(), options, unlimited, target);
      EXPECT_TRUE(mentions(next.warnings, {"starts afresh"}));
      EXPECT_EQ(next.progress, "");
      options.overwrite = true;
      convert_checkpoint(world(), source, unbroken, options);
      EXPECT_TRUE(contents_of(target) == contents_of(unbroken));
    }
  }
}

TEST_F(ResumedConversion, RepeatsTheStepWhoseRecordIsCutShort) {
  make_source(CheckpointFormat::dcp);
  for (const CheckpointFormat format : target_formats) {
    (void)stop_halfway({.to = format});
    tamper([&] {
      const fs::path scratch = kept.parent_path() / "scratch";
      const fs::path journal = scratch / names_in(scratch).at(0);
      fs::resize_file(journal, fs::file_size(journal) / 2);
    });
    EXPECT_TRUE(mentions(launch(world().size(), {.to = format}, unlimited, target).progress,
                         {"resuming: "}));
    EXPECT_TRUE(contents_of(target) == contents_of(unbroken));
  }
}

// The source is sound again by the second launch, but the target has the wrong value.
TEST_F(ResumedConversion, FailsTheCrcOfWhatAnEarlierLaunchRead) {
  make_source(CheckpointFormat::dcp);
  const auto flip_unseen = [&] {
    tamper([&] {
      const fs::path path = source / "__0_0.distcp";
      const auto time = fs::last_write_time(path);
      flip_bit(path, 2000);
      fs::last_write_time(path, time);
    });
  };
  for (const CheckpointFormat format : target_formats) {
    flip_unseen();
    EXPECT_FALSE(launch(1, {.to = format}, 300, target).has_finished);
    flip_unseen();
    const MessageLog quiet;
    EXPECT_TRUE(fails_with(Kind::damaged, {"'large'", "CRC"},
                           [&] { convert_checkpoint(world(), source, target, {.to = format}); }));
    tamper([&] {
      EXPECT_EQ(names_in(folder.path()), (std::vector<std::string>{"saved", "source"}));
    });
  }
}

}  // namespace
}  // namespace weft::test
