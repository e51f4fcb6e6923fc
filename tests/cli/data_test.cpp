#include <nlohmann/json.hpp>

#include "cli/fixture.hpp"
#include "support/tokens.hpp"
#include "weft/data/litgpt.hpp"

namespace weft::test {
namespace {

using Json = nlohmann::json;
using Data = Training;

TEST_F(Data, PackInfoVerifyAndCat) {
  const fs::path text =
      write_file(folder / "in.gz", gzipped("{\"body\": \"ab c\"}\n{}\n{\"body\": \"d\"}"));
  const fs::path tokenizer = write_file(folder / "tokenizer.json", tokenizer_json({"a b"}));
  const Words pack{"data",    "pack",    text,   "--out",       out,  "--tokenizer",
                   tokenizer, "--field", "body", "--separator", "257"};
  EXPECT_TRUE(fails(run(3, pack), 2, {"in.gz', line 2", "no field 'body'"}));
  EXPECT_FALSE(fs::exists(out));
  const Outcome packed = run(3, pack + Words{"--skip-bad-lines"});
  EXPECT_TRUE(mentions(packed.out, {"6 tokens in 2 documents", "separator 257"}));
  EXPECT_TRUE(mentions(packed.err, {"bad lines (1 in all"}));

  EXPECT_TRUE(mentions(run(no_launcher, {"data", "info", out}).out, {"1 LITPKDS U16", "bpe"}));
  EXPECT_EQ(Json::parse(run(2, {"data", "info", out, "--json"}).out)[0]["tokens"], 6);
  const Words cat{"data", "cat", out, "--block-size", "3", "--no-shuffle"};
  EXPECT_EQ(run(2, cat).out, "256 32 99\n257 100 257\n");
  EXPECT_EQ(run(no_launcher, cat + Words{"--text", "--shard", "1/2"}).out, "<|end|>d<|end|>\n\n");
  EXPECT_TRUE(
      fails(run(2, {"train", "--data", out, "--out", folder / "run"}), 2, {"no list of words"}));

  EXPECT_TRUE(mentions(run(2, {"data", "verify", out}).out, {"ok, 6 tokens"}));
  flip_bit(out / "chunk_0000000000.bin", 26);
  const Outcome damaged = run(2, {"data", "verify", out});
  EXPECT_EQ(damaged.status, 1);
  EXPECT_TRUE(mentions(damaged.out, {"DAMAGED", "chunk_0000000000.bin"}));
}

TEST_F(Data, CatHasLitGptsOrder) {
  PackedDatasetBuilder(out, "a", {.chunk_size = 2, .vocab_size = 10}).add(counting(6));
  const Words cat{"data", "cat", out, "--order", "LitGPT", "--block-size", "1", "--n-chunks", "2"};
  const Outcome outcome = run(no_launcher, cat + Words{"--wrap", "--take", "10"});
  EXPECT_EQ(outcome.out, "2\n0\n3\n1\n2\n0\n3\n1\n3\n1\n");
  EXPECT_TRUE(mentions(outcome.err, {"never reads 2 tokens"}));
  EXPECT_TRUE(fails(run(2, cat + Words{"--shard", "0/2"}), 2, {"n_chunks is 2", "3 files"}));
  EXPECT_TRUE(fails(run(no_launcher, cat + Words{"--shard", "2/2"}), 2, {"no shard 2 of 2"}));
}

TEST_F(Data, InfoGivesTheLengthOfRows) {
  run(no_launcher, {"data", "pack", corpus, "--out", out, "--row-length", "77"});
  EXPECT_EQ(Json::parse(run(2, {"data", "info", out, "--json"}).out)[0]["row_length"], 77);
}

TEST_F(Data, TheBenchmarkRunsAndLeavesNothing) {
  const Words bench{"bench", "data", "--dir", folder.path(), "--rounds", "1", "--json"};
  const Json loading =
      Json::parse(run(2, bench + Words{"--tokens", "100000", "--block-size", "9"}).out);
  EXPECT_GT(loading["tokens_per_second"]["first_epoch"], 0);
  EXPECT_GT(Json::parse(run(2, bench + Words{"--pack", corpus}).out)["tokens"], 3000);
  EXPECT_EQ(names_in(folder.path()), Words{"corpus.txt"});
}

}  // namespace
}  // namespace weft::test
