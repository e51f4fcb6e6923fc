// weft info, and weft bench collectives.

#include <nlohmann/json.hpp>

#include "cli/fixture.hpp"
#include "support/paddle_settings.hpp"

namespace weft::test {
namespace {

using Json = nlohmann::json;
using Reports = Training;

TEST_F(Reports, InfoGivesVersionsPlacesAndGroups) {
  const Json info = Json::parse(run(4, {"info", "--mesh", "dp=2,tp", "--json"}).out);
  for (const char* component : {"Weft", "MPI", "Kokkos"})
    EXPECT_TRUE(info["versions"].contains(component));
  EXPECT_EQ(info["mesh"], "dp=2,tp=2");
  EXPECT_EQ(info["groups"], Json::parse(R"({"dp": [[0, 2], [1, 3]], "tp": [[0, 1], [2, 3]]})"));
  EXPECT_EQ(info["ranks"][2]["coordinates"], (Json{{"dp", 1}, {"tp", 0}}));
  EXPECT_FALSE(info["ranks"][3]["cores"].empty());
  EXPECT_TRUE(mentions(run(4, {"info", "--mesh", "dp=2,tp"}).out,
                       {info["ranks"][0]["host"].get<std::string>(), "dp=1,tp=0", "{0,2} {1,3}"}));
}

TEST_F(Reports, OnMpiEverySettingIsUnsupported) {
  const fs::path settings =
      write_file(folder / "nccl.json", std::string("\xEF\xBB\xBF") + paddle_settings + "\r\n");
  const Json info = Json::parse(run(2, {"info", "--backend", "MPI", "--mesh", "tp", "--json"},
                                    {"WEFT_COMM_CONFIG=" + settings.string()})
                                    .out);
  EXPECT_GE(info["settings"].size(), 6);
  for (const Json& setting : info["settings"]) EXPECT_EQ(setting["effect"], "unsupported");
  EXPECT_TRUE(mentions(run(2, train({"--backend", "mpi", "--comm-config", settings})).err,
                       {"nccl.json", "all unsupported"}));
}

TEST_F(Reports, BadSettingsGiveOneMessage) {
  const auto info_with = [&](std::string_view text) {
    return run(3,
               {"info", "--mesh", "data", "--comm-config", write_file(folder / "nccl.json", text)});
  };
  EXPECT_TRUE(fails(info_with(R"({"dat": {}})"), 2, {"nccl.json", "did you mean 'data'?"}));
  EXPECT_TRUE(fails(info_with("{\n\"tp\": {,}}"), 2, {"nccl.json", "line 2, column 8"}));
  EXPECT_TRUE(fails(info_with(std::string(2 << 20, ' ')), 2, {"nccl.json"}));
  EXPECT_TRUE(fails(run(2, {"info", "--comm-config", folder / "absent.json"}), 2, {"absent.json"}));
  EXPECT_TRUE(fails(run(2, {"info"}, {"WEFT_BACKEND=gloo"}), 2, {"WEFT_BACKEND", "'gloo'"}));
  for (const char* variable : {"WEFT_CHECK", "WEFT_TIMEOUT", "WEFT_SIMD"}) {
    EXPECT_TRUE(
        fails(run(3, {"info"}, {variable + std::string("=much")}), 2, {variable, "'much'"}));
  }
}

TEST_F(Reports, AskingForABackEndThatIsAbsentIsAnError) {
  if (Json::parse(run(no_launcher, {"info", "--json"}).out)["backends"].size() > 1)
    GTEST_SKIP() << "needs a build without NCCL";
  EXPECT_TRUE(fails(run(2, {"info", "--backend", "nccl"}), 2, {"no NCCL back end"}));
}

TEST_F(Reports, BenchExchangeChecksItsRowsAndCountsAllocations) {
  const Outcome outcome = run(3, {"bench", "exchange", "--rows", "9000", "--dim", "8", "--ids",
                                  "5000", "--zipf", "1.05", "--rounds", "2"});
  EXPECT_TRUE(mentions(outcome.out, {"pooled bags", "allocated 0 Views"})) << outcome.err;
}

TEST_F(Reports, BenchDenseChecksItsResultsAndCountsTheBytesSent) {
  const Outcome outcome = run(2, {"bench", "dense", "--bytes", "1M", "--microbatches", "12",
                                  "--values", "9001", "--rounds", "1"});
  EXPECT_TRUE(
      mentions(outcome.out, {"rows to columns", "sends 1.0 MiB on average", "against 512.0 KiB"}))
      << outcome.err;
}

TEST_F(Reports, BenchTimesAndChecksEachAxisAndSize) {
  const Outcome outcome = run(4, {"bench", "collectives", "--mesh", "dp=2,tp=2", "--min-bytes",
                                  "1K", "--max-bytes", "4KiB", "--rounds", "1", "--json"});
  const Json axes = Json::parse(outcome.out)["axes"];
  ASSERT_EQ(axes.size(), 2);
  for (const Json& rows : axes[1]["collectives"]) {
    ASSERT_EQ(rows.size(), 2);
    EXPECT_EQ(rows[1]["bytes"], 4096);
    EXPECT_EQ(rows[1]["wrong"], 0);
  }
  const Json& gathered = axes[0]["collectives"]["all_gather"][0];
  EXPECT_DOUBLE_EQ(gathered["bus_gb_per_s"].get<double>(),
                   512 / gathered["microseconds"].get<double>() / 1e3);
  EXPECT_TRUE(mentions(run(3, {"bench", "collectives", "--only", "All-Reduce", "--type", "bf16",
                               "--max-bytes", "64", "--rounds", "1"})
                           .out,
                       {"BF16", "all_reduce on all", "busbw"}));
  EXPECT_TRUE(
      fails(run(2, {"bench", "collectives", "--only", "scan"}), 2, {"'scan'", "all_reduce"}));
}

}  // namespace
}  // namespace weft::test
