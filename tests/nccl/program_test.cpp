// The weft program on the NCCL back end.

#include <nlohmann/json.hpp>

#include "cli/fixture.hpp"
#include "support/paddle_settings.hpp"

namespace weft::test {
namespace {

using Json = nlohmann::json;

class OnNccl : public Training {
 protected:
  [[nodiscard]] Outcome weft(int ranks, const Words& arguments,
                             const Words& environment = {}) const {
    return Job(ranks, arguments, environment + Words{"NCCL_DOUBLE_LOG=" + folder.path().string()},
               WEFT_ON_DOUBLE)
        .wait();
  }

  /// Connects the world and each axis in turn, and returns the report on the settings.
  [[nodiscard]] Json info_with(std::string_view settings, const Words& environment,
                               const std::string& mesh = "tp=2,pp=2") const {
    const Outcome outcome = weft(4,
                                 {"info", "--mesh", mesh, "--json", "--comm-config",
                                  write_file(folder / "nccl.txt", settings)},
                                 environment);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    Json effects;
    const Json info = Json::parse(outcome.out);
    for (const Json& row : info["settings"]) {
      effects[row["group"].get<std::string>()][row["key"].get<std::string>()] = row["effect"];
    }
    return effects;
  }

  [[nodiscard]] Json seen_by(const std::string& group) const {
    return Json::parse(read_file(folder / (group + ".json")));
  }

  [[nodiscard]] Outcome bench_with(const std::string& fault, const std::string& place) const {
    return weft(2, {"bench", "collectives", "--mesh", "dp", "--max-bytes", "16", "--rounds", "1"},
                {"NCCL_DOUBLE_FAULT=" + fault, "NCCL_DOUBLE_FAULT_AT=" + place, "WEFT_TIMEOUT=5"});
  }
};

TEST_F(OnNccl, EachGroupGetsItsOwnSettingsAndTheNextFindsThemGone) {
  const Json effects = info_with(paddle_settings, {"NCCL_DOUBLE_VERSION=22907"});
  EXPECT_EQ(seen_by("world"), (Json{{"NCCL_PROTO", "ll"},
                                    {"maxCTAs", 1},
                                    {"NCCL_LL128_BUFFSIZE", "131072"},
                                    {"NCCL_BUFFSIZE", "131072"}}));
  EXPECT_EQ(seen_by("tp"), (Json{{"NCCL_PROTO", "ll,ll128"}, {"NCCL_BUFFSIZE", "131072"}}));
  EXPECT_EQ(seen_by("pp"), (Json{{"NCCL_LL_BUFFSIZE", "131072"},
                                 {"NCCL_LL128_BUFFSIZE", "134217728"},
                                 {"NCCL_BUFFSIZE", "134217728"}}));
  EXPECT_EQ(effects["pp"]["simple_buffsize"], "applied");
  EXPECT_FALSE(
      info_with(paddle_settings, {"NCCL_DOUBLE_VERSION=22907"}, "tp=2,dp=2").contains("dp"));
  EXPECT_EQ(seen_by("dp"), Json::object());
}

TEST_F(OnNccl, AnOlderNcclGetsOneSizeForAllGroupsAndTheReportSaysSo) {
  const Json effects = info_with(paddle_settings, {"NCCL_DOUBLE_VERSION=22809"});
  for (const char* group : {"world", "tp", "pp"}) {
    EXPECT_EQ(seen_by(group)["NCCL_BUFFSIZE"], "134217728");
    EXPECT_EQ(effects[std::string_view(group) == "world" ? "default" : group]["simple_buffsize"],
              "process-wide");
  }
  EXPECT_EQ(seen_by("tp")["NCCL_PROTO"], "ll,ll128");
  EXPECT_EQ(effects["tp"]["proto"], "applied");
}

TEST_F(OnNccl, TheSitesOwnValuesSurvive) {
  const fs::path site = write_file(folder / "nccl.conf", "NCCL_PROTO=Simple\n");
  const Json effects =
      info_with(R"({"default": {"proto": "ll", "algo": "ring"}, "ep": {"algo": "ring"},
                                     "tp": {"min_ctas": 4, "net_name": "Socket"}, "*": {"cgaClusterSize": 2}})",
                {"NCCL_CONF_FILE=" + site.string(), "NCCL_ALGO=ring,tree"});
  EXPECT_EQ(seen_by("world"),
            (Json{{"NCCL_PROTO", "ll"}, {"NCCL_ALGO", "ring"}, {"cgaClusterSize", 2}}));
  EXPECT_EQ(seen_by("tp"), (Json{{"NCCL_PROTO", "Simple"},
                                 {"NCCL_ALGO", "ring,tree"},
                                 {"minCTAs", 4},
                                 {"maxCTAs", 64},
                                 {"netName", "Socket"},
                                 {"cgaClusterSize", 2}}));
  EXPECT_EQ(effects["ep"]["algo"], "unsupported") << "no such group was made";
}

TEST_F(OnNccl, TrainingGivesTheBytesThatMpiGivesAndReportsItsSettings) {
  const std::string on_mpi = fresh_vectors(2, train());
  const Outcome first = weft(3, train({"--stop-after", "20", "--comm-config",
                                       write_file(folder / "nccl.txt", paddle_settings)}));
  EXPECT_TRUE(mentions(
      first.err, {"over nccl", "turns LL128 on", "simple_buffsize", "process-wide", "'tp', 'pp'"}));
  EXPECT_EQ(vectors_after(weft(4, train({"--mesh", "dp=2,ep=2", "--check"}))), on_mpi);
}

TEST_F(OnNccl, TwoRanksOnOneGpuAreToldWhatToChange) {
  const Words two_gpus{"NCCL_DOUBLE_GPUS=2"};
  EXPECT_TRUE(fails(weft(3, {"info"}, two_gpus), 2,
                    {"ranks 0 and 2 are both on GPU-", "--ntasks-per-node", "WEFT_BACKEND=mpi"}));
  EXPECT_EQ(weft(3, {"info", "--backend", "mpi"}, two_gpus).status, 0);
  EXPECT_EQ(weft(3, {"info"},
                 two_gpus + Words{"NCCL_DOUBLE_VERSION=23003", "NCCL_MULTI_RANK_GPU_ENABLE=1"})
                .status,
            0);
}

TEST_F(OnNccl, TasksThatEachSeeOnlyTheirOwnGpuAllTakeDevice0) {
  const Outcome outcome =
      Job(3,
          {"-c", "CUDA_VISIBLE_DEVICES=${OMPI_COMM_WORLD_RANK:-$PMI_RANK} exec \"$0\" info --json",
           WEFT_ON_DOUBLE},
          {}, "sh")
          .wait();
  const Json ranks = Json::parse(outcome.out)["ranks"];
  EXPECT_EQ(ranks[2]["gpu"]["index"], 0);
  EXPECT_NE(ranks[2]["gpu"]["uuid"], ranks[1]["gpu"]["uuid"]);
}

TEST_F(OnNccl, AnUnusableSetUpGivesOneMessage) {
  EXPECT_TRUE(
      fails(weft(2, {"info"}, {"NCCL_DOUBLE_VERSION=21701"}), 2, {"2.17.1", "2.18.1 or later"}));
  EXPECT_TRUE(
      fails(weft(2, {"info"}, {"NCCL_COMM_ID=localhost:1"}), 2, {"NCCL_COMM_ID", "unset it"}));
}

TEST_F(OnNccl, ABuildForAnotherArchitectureSaysSoWithTheRemedy) {
  EXPECT_TRUE(fails(weft(2, {"info"}, {"NCCL_DOUBLE_CAPABILITY=80"}), 2,
                    {"built for sm_90", "Test double, is sm_80", "scripts/gpu-bundle sm_80"}));
  EXPECT_EQ(weft(2, {"info"}, {"NCCL_DOUBLE_CAPABILITY=91"}).status, 0);
  // Only from Kokkos 4 may the driver compile the kernels anew, for a later generation.
  const Outcome later = weft(1, {"info"}, {"NCCL_DOUBLE_CAPABILITY=100"});
  EXPECT_TRUE(mentions(later.err, {"built for sm_90", "is sm_100", "scripts/gpu-bundle sm_100"}));
  const Json versions = Json::parse(weft(1, {"info", "--json"}).out)["versions"];
  EXPECT_EQ(later.status, versions["Kokkos"].get<std::string>().starts_with("3.") ? 2 : 0);
}

TEST_F(OnNccl, TheRealLibraryLinksAndSaysWhenThereIsNoGpu) {
  EXPECT_TRUE(fails(Job(2, {"info"}, {"CUDA_VISIBLE_DEVICES="}, WEFT_ON_LIBNCCL).wait(), 2,
                    {"needs a GPU", "nvidia-smi"}));
  const Words pack{"data", "pack", corpus, "--out", out};
  EXPECT_EQ(Job(2, pack, {"CUDA_VISIBLE_DEVICES="}, WEFT_ON_LIBNCCL).wait().status, 0)
      << "needs none";
}

TEST_F(OnNccl, AnInitThatStallsMeetsItsDeadline) {
  const Outcome outcome = bench_with("stall", "dp:1");
  EXPECT_NE(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.err, {"waited 5 s in connecting NCCL on group 'dp'"}));
}

TEST_F(OnNccl, AFailureWhileTheHostIsInAFenceEndsTheJob) {
  const Words place{"NCCL_DOUBLE_FAULT_AT=dp:1", "NCCL_DOUBLE_LOG=" + folder.path().string()};
  const Outcome outcome =
      Job(2, {"nothing", "unconnected"}, place + Words{"NCCL_DOUBLE_FAULT=network"},
          WEFT_MISBEHAVING_ON_DOUBLE)
          .wait();
  EXPECT_NE(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.err, {"rank 1: NCCL failed in all_reduce on group 'dp'"}));
}

TEST_F(OnNccl, AFailureThatOnlyADestructorMeetsEndsTheJob) {
  const Outcome outcome =
      Job(2, {"let go"}, {"NCCL_DOUBLE_FAULT=network", "NCCL_DOUBLE_FAULT_AT=brief:0"},
          WEFT_MISBEHAVING_ON_DOUBLE)
          .wait();
  EXPECT_NE(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.err, {"rank 0: NCCL failed in all_reduce on group 'brief'"}));
}

TEST_F(OnNccl, AFailureOnOneRankIsNamedByThatRank) {
  EXPECT_TRUE(mentions(bench_with("network", "dp:1").err,
                       {"rank 1: NCCL failed in all_reduce on group 'dp'"}));
  EXPECT_TRUE(mentions(bench_with("gpu", "dp:1").err, {"rank 1: the GPU failed", "on group 'dp'"}));
}

TEST_F(OnNccl, BenchNoticesWrongData) {
  EXPECT_TRUE(fails(bench_with("corrupt", "dp:1"), 1, {"arrived wrong"}));
}

TEST_F(OnNccl, AFailureToCloseIsOnlyAWarning) {
  const Outcome outcome = weft(2, {"info"}, {"NCCL_DOUBLE_FAULT=finalize"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.err, {"warning: NCCL failed in closing on group 'world'"}));
}

}  // namespace
}  // namespace weft::test
