#include "weft/data/litgpt.hpp"

#include <fmt/core.h>

#include "data/litgpt_sets.hpp"
#include "support/ranks.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/data/detail/order/python_random.hpp"

namespace weft::test {
namespace {

std::uint32_t crc_of_files(const std::vector<fs::path>& files) {
  std::uint32_t crc = 0;
  for (const fs::path& file : files) crc = detail::crc_of(read_file(file), crc);
  return crc;
}

template <class Dataset>
Ids drain(Dataset& dataset, std::int64_t block_size, std::int64_t blocks = 1000) {
  Ids all;
  Ids block(static_cast<std::size_t>(block_size));
  while (blocks-- > 0 && dataset.next(block)) all.insert(all.end(), block.begin(), block.end());
  return all;
}

class LitGpt : public ::testing::Test {
 protected:
  /// Files of `chunk_size` tokens each, which count upwards.
  Tokens series(std::int64_t files, std::int64_t chunk_size, std::int64_t first = 0) {
    const fs::path place = folder / std::to_string(made++);
    PackedDatasetBuilder(place, "part", {.chunk_size = chunk_size, .vocab_size = 60'000})
        .add(counting(files * chunk_size, first));
    return open_tokens(place);
  }

  const TemporaryFolder folder;
  int made = 0;
};

TEST(Generators, NumpysPermutations) {
  for (const Json& given : Json(recorded("permutations")["cases"])) {
    const std::uint64_t seed = given["seed"];
    detail::NumpyRandom raw(seed);
    for (std::size_t at = 0; at < 3; ++at) {
      EXPECT_EQ(fmt::format("{:016x}", detail::NumpyRandom::seed_words(seed)[at]),
                given["seed_words"][at].get<std::string>());
      EXPECT_EQ(fmt::format("{:016x}", raw.next64()), given["raw64"][at].get<std::string>());
    }
    detail::NumpyRandom random(seed);
    for (const Json& call : given["calls"]) {
      std::vector<std::uint32_t> values(call["n"].get<std::size_t>());
      random.permutation(values);
      if (call.contains("values")) {
        EXPECT_EQ(Json(values), call["values"]);
      } else {
        EXPECT_EQ(detail::crc_of(stored_as<std::int64_t>({values.begin(), values.end()})),
                  call["crc32"]);
      }
    }
  }
}

TEST(Generators, PythonsTwister) {
  for (const Json& given : Json(recorded("combined")["mt19937"])) {
    detail::PythonRandom words(given["seed"]);
    for (const Json& word : given["raw32"]) EXPECT_EQ(words.next32(), word);
    detail::PythonRandom doubles(given["seed"]);
    for (const Json& value : given["doubles"]) EXPECT_EQ(doubles.uniform(), value);
  }
}

// The checksums are of lit-gpt's own files, one after another.
TEST_F(LitGpt, TheBuilderWritesTheOriginalsBytes) {
  EXPECT_EQ(crc_of_files(build_set("u16", folder / "a")), 0xb4ed7a17);
  EXPECT_EQ(crc_of_files(build_set("i32", folder / "b")), 0x341196a6);
  EXPECT_EQ(crc_of_files(build_set("exact", folder / "c")), 0x249091ba);
  EXPECT_EQ(crc_of_files(build_set("empty", folder / "d")), 0x9f65e6b9);
  EXPECT_EQ(names_in(folder / "c"),
            (std::vector<std::string>{"exact_0000000000.bin", "exact_0000000001.bin"}));
}

TEST_F(LitGpt, TheOriginalsOwnTest) {
  const Json given = recorded("original_test");
  PackedDatasetBuilder builder(folder.path(), "packed_dataset",
                               {.chunk_size = 20, .vocab_size = 50254});
  Ids all;
  for (const Json& text : given["ids"]) {
    builder.add(text.get<Ids>());
    all.insert(all.end(), text.begin(), text.end());
  }
  EXPECT_EQ(crc_of_files(builder.files()), 0x6768472b);
  for (const Json& order : given["cases"]) {
    const std::int64_t size = order["block_size"];
    Ids expected;
    for (const std::int64_t block : order["blocks"].get<Ids>()) {
      const auto first = all.begin() + block / (20 / size) * 20 + block % (20 / size) * size;
      expected.insert(expected.end(), first, first + size);
    }
    PackedDataset dataset(open_tokens(folder.path()),
                          PackedDatasetOptions{order["n_chunks"], size, order["seed"],
                                               order["shuffle"], order["wrap"]});
    EXPECT_EQ(drain(dataset, size, 26), expected) << order;
  }
  const Tokens ten = series(10, 1);
  const auto files_of = [&](std::int64_t shard, std::int64_t shards) {
    PackedDataset dataset(ten, {.block_size = 1, .shard = shard, .shards = shards});
    return drain(dataset, 1);
  };
  EXPECT_EQ(files_of(0, 1), counting(10));
  EXPECT_EQ(files_of(1, 2), (Ids{1, 3, 5, 7, 9}));
  EXPECT_EQ(files_of(0, 3), (Ids{0, 3, 6}));
}

TEST_F(LitGpt, EveryRecordedOrderAlsoAfterASeek) {
  std::map<std::string, std::vector<fs::path>> files;
  for (const char* set : {"u16", "i32"}) files[set] = build_set(set, folder / set);
  const Json cases = recorded("orders")["cases"];
  EXPECT_EQ(cases.size(), 28);
  for (const Json& given : cases) {
    std::vector<fs::path> some = files[given["set"]];
    some.resize(given["n_files"].get<std::size_t>());
    const Tokens tokens = open_tokens(world(), some);
    const std::int64_t size = given["block_size"];
    const auto workers = std::max(given["workers"].get<int>(), 1);
    for (const Json& shard : given["shards"]) {
      const PackedDatasetOptions options{
          given["n_chunks"],
          size,
          given["seed"],
          given["shuffle"],
          given["wrap"],
          shard["rank"].get<std::int64_t>() * workers + shard["worker"].get<std::int64_t>(),
          given["ranks"].get<std::int64_t>() * workers};
      if (shard.contains("error")) {
        EXPECT_TRUE(fails_with(Kind::input,
                               {"3 files", options.shards > 3 ? "too few for" : "n_chunks is"},
                               [&] { PackedDataset(tokens, options); }));
        continue;
      }
      PackedDataset dataset(tokens, options);
      const Ids ids =
          drain(dataset, size, given["take"].is_null() ? 1000 : given["take"].get<int>());
      EXPECT_EQ(detail::crc_of(stored_as<std::int64_t>(ids)), shard["crc32"]) << given["id"];
      const auto blocks = shard["blocks"].get<Ids>();
      ASSERT_EQ(dataset.position(), std::ssize(blocks));
      for (std::size_t back = blocks.size(); back-- > 0;) {
        dataset.seek(static_cast<std::int64_t>(back));
        EXPECT_EQ(drain(dataset, size, 1), block_of_set(given["set"], size, blocks[back]));
      }
    }
  }
}

TEST_F(LitGpt, EveryRecordedMixAlsoAfterASeek) {
  for (const Json& given : Json(recorded("combined")["cases"])) {
    Mix mix;
    for (const Json& length : given["lengths"]) {
      const double weight =
          given["weights"].is_null() ? 1 : given["weights"][mix.size()].get<double>();
      // The one empty source has no weight, and Weft wants a file even so.
      mix.push_back({series(1, std::max(length.get<int>(), 1), 1000 * std::ssize(mix)), weight});
    }
    Ids expected;
    Ids served(mix.size());
    for (const std::size_t source : given["sources"].get<std::vector<std::size_t>>()) {
      expected.push_back(1000 * static_cast<std::int64_t>(source) + served[source]++);
    }
    CombinedDataset dataset(mix, {.block_size = 1, .seed = given["seed"], .shuffle = false});
    const bool has_end = given["take"].is_null();
    const std::int64_t count = has_end ? 100'000 : std::ssize(expected);
    EXPECT_EQ(drain(dataset, 1, count), expected) << given["seed"];
    if (has_end) {
      EXPECT_EQ(dataset.size(), std::ssize(expected));
      EXPECT_EQ(drain(dataset, 1), Ids()) << "it stays ended";
    }
    const std::int64_t middle = std::ssize(expected) / 2;
    dataset.seek(middle);
    EXPECT_EQ(drain(dataset, 1, count - middle), Ids(expected.begin() + middle, expected.end()));
  }
}

TEST_F(LitGpt, WhatIsNeverReadIsCounted) {
  const UnreadData unread =
      PackedDataset(series(11, 10), {.n_chunks = 2, .block_size = 4, .shards = 2}).unread();
  EXPECT_EQ(unread.files, 3);
  EXPECT_EQ(unread.tokens, 3 * 10 + 8 * 2);
}

TEST_F(LitGpt, WhatTheOriginalMisreadsIsRefused) {
  const Tokens good = series(4, 10);
  const auto refuses = [](Phrases phrases, const Mix& mix, const PackedDatasetOptions& options) {
    return fails_with(Kind::input, phrases, [&] { CombinedDataset(mix, options); });
  };
  EXPECT_TRUE(refuses({"no shard 2 of 2"}, {{good}}, {.block_size = 1, .shard = 2, .shards = 2}));
  EXPECT_TRUE(refuses({"block_size is 11", "10 tokens"}, {{good}}, {.block_size = 11}));
  EXPECT_TRUE(refuses({"weight -1"}, {{good}, {good, -1}}, {.block_size = 1}));
  EXPECT_TRUE(refuses({"above 0"}, {{good, 0}}, {.block_size = 1}));
  EXPECT_TRUE(refuses({"slice"}, {{good.slice(0, 20)}}, {.block_size = 1}));
  EXPECT_TRUE(refuses({"needs LITPKDS"}, {{tokens_in(folder / "bare", {1})}}, {.block_size = 1}));
  const fs::path first = good.files()[0].path;
  EXPECT_TRUE(refuses({"has 10 tokens", "has 12"},
                      {{open_tokens(world(), {first, series(1, 12).files()[0].path})}},
                      {.block_size = 1}));
  PackedDatasetBuilder(folder / "wide", "w", {.chunk_size = 10, .vocab_size = 70'000})
      .add(counting(10));
  EXPECT_TRUE(refuses({"U16", "I32"}, {{open_tokens(world(), {first, folder / "wide"})}},
                      {.block_size = 1}));
  EXPECT_TRUE(fails_with(Kind::input, {"block 41"},
                         [&] { PackedDataset(good, {.block_size = 1}).seek(41); }));
}

TEST_F(LitGpt, TheBuilderLosesAndOverwritesNothing) {
  const PackedDatasetBuilderOptions options{
      .chunk_size = 8, .sep_token = 9, .type = ElementType::u16, .separate_arrays = true};
  {
    PackedDatasetBuilder builder(folder.path(), "a", options);
    builder.flush();
    EXPECT_TRUE(builder.files().empty());
    builder.add(Ids{1, 2});
    EXPECT_TRUE(fails_with(Kind::input, {"70000", "0 to 65535"}, [&] {
      builder.add(Ids{3, 70'000});
    }));
    builder.add(Ids{4});
  }
  EXPECT_EQ(all_of(open_tokens(folder.path(), {.padding = -1})), (Ids{1, 2, 9, 4, 9, 9, 9, 9}));
  EXPECT_TRUE(fails_with(Kind::input, {"a_0000000000.bin' exists"},
                         [&] { PackedDatasetBuilder(folder.path(), "a", options); }));
  EXPECT_TRUE(fails_with(Kind::input, {"vocab_size"},
                         [&] { PackedDatasetBuilder(folder.path(), "b", {.chunk_size = 8}); }));
  EXPECT_TRUE(fails_with(Kind::input, {"id 50", "added tokens"}, [&] {
    PackedDatasetBuilder(folder.path(), "b", {.chunk_size = 8, .vocab_size = 50}).add(Ids{50});
  }));
}

}  // namespace
}  // namespace weft::test
