// What people see of a job: metrics, the report, labels in Kokkos Tools.

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "cli/fixture.hpp"

namespace weft::test {
namespace {

using Json = nlohmann::json;

class Watching : public Training {
 protected:
  [[nodiscard]] std::vector<Json> records_of(const char* event) const {
    std::vector<Json> records;
    std::istringstream lines(read_file(metrics));
    for (std::string line; std::getline(lines, line);) {
      if (Json record = Json::parse(line); record["event"] == event) records.push_back(record);
    }
    return records;
  }

  [[nodiscard]] std::string report() const { return read_file(out / "report.html"); }

  const fs::path metrics = out / "metrics.jsonl";
};

TEST_F(Watching, MetricsAndTheReportSpanAllLaunches) {
  ASSERT_EQ(run(3, train({"--stop-after", "17"})).status, 0);
  EXPECT_TRUE(mentions(report(), {"Step <b>17</b>", "paused", "rank 2"}));
  ASSERT_EQ(run(2, train()).status, 0);

  const std::vector<Json> starts = records_of("start");
  ASSERT_EQ(starts.size(), 2);
  EXPECT_EQ(starts[1]["version"], 1);
  EXPECT_EQ(starts[1]["step"], 17);
  EXPECT_EQ(starts[1]["ranks"], 2);
  EXPECT_EQ(records_of("save").front()["step"], 17);
  EXPECT_EQ(records_of("end").back()["ending"], "finished");
  const std::vector<Json> points = records_of("progress");
  EXPECT_EQ(points.size(), starts[1]["total_steps"]);
  EXPECT_NEAR(points.front()["loss"].get<double>(), 4.16, 0.01);
  EXPECT_LT(points.back()["loss"], 3.5);
  EXPECT_GT(points.back()["words_per_second"], 0);

  const Json phases = records_of("phases").back();
  double accounted = 0;
  for (const Json& by_rank : phases["by_rank"]) {
    ASSERT_EQ(by_rank.size(), 2);
    accounted += by_rank[0].get<double>();
  }
  EXPECT_GT(accounted, 0);
  EXPECT_LT(accounted, phases["seconds"].get<double>() + 0.01);

  EXPECT_TRUE(mentions(report(), {"2 launches", "finished", "restart at step 17 on dp=1,ep=2",
                                  "Launch 1", "Launch 2", "my &#34;run&#34; $1"}));
  for (const char* unwanted : {"src=", "href=", "url(", "<script", "nan", "inf"})
    EXPECT_EQ(report().find(unwanted, report().find("</h1>")), std::string::npos) << unwanted;

  const Json last_loss = points.back()["loss"];
  fs::remove_all(out);
  ASSERT_EQ(run(1, train()).status, 0);
  EXPECT_EQ(records_of("progress").back()["loss"], last_loss);
}

TEST_F(Watching, TheReportOutlivesWhatACrashOrAnEditorLeaves) {
  ASSERT_EQ(run(2, train({"--stop-after", "5"})).status, 0);
  std::string text = read_file(metrics);
  text.erase(text.rfind(R"({"event":"end")"));
  text.replace(text.find("dp=1"), 4, "<b>&");
  write_file(metrics, "\xEF\xBB\xBF" + text + "\r\n\n[1]\n" + std::string(100'000, '[') + '\n' +
                          std::string(50, '\0') + R"({"event":"progress","st)");
  const Outcome outcome = run(1, train());
  EXPECT_EQ(outcome.err.find("warning"), std::string::npos) << outcome.err;
  EXPECT_TRUE(mentions(report(), {"2 launches", "killed, or lost", "&#60;b&#62;&#38;,ep=2"}));
}

TEST_F(Watching, AFailureIsRecordedWithItsMessage) {
  ASSERT_EQ(run(2, train({"--rate", "500"})).status, 1);
  EXPECT_EQ(records_of("end").at(0)["ending"], "failed");
  EXPECT_TRUE(mentions(report(), {"failed: the loss is"}));
}

TEST_F(Watching, MetricsThatCannotBeWrittenDoNotStopTheRun) {
  fs::create_directories(metrics);
  const Outcome outcome = run(2, train());
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.err, {"warning", "metrics.jsonl", "Is a directory"}));
  EXPECT_EQ(outcome.err.find("warning"), outcome.err.rfind("warning"));
}

TEST_F(Watching, KokkosToolsSeeOnlyLabelsOfWeftAndOfKokkos) {
  const std::string tool = kokkos_tool(WEFT_LABELS);
  std::string seen = run(no_launcher, train({"--stop-after", "2"}), {tool, "WEFT_SIMD=off"}).out;
  seen += run(no_launcher, train(), {tool}).out;
  EXPECT_TRUE(mentions(seen, {"region weft::train::gradients", "region weft::table::step",
                              "region weft::checkpoint::load", "region weft::data::pack",
                              "kernel weft::table::update", "open regions: 0"}));
  std::istringstream lines(seen);
  for (std::string kind, label; lines >> kind && std::getline(lines, label);) {
    if (kind != "kernel" && kind != "region" && kind != "view") continue;
    if (kind == "view" && label == " [unlabeled]") continue;  // the OpenMP back end's own scratch
    EXPECT_TRUE(label.starts_with(" weft::") || label.starts_with(" Kokkos::")) << kind << label;
  }
}

TEST_F(Watching, TasksOfSrunThatAreEachAloneStopAndNameTheCure) {
  const Words as_task{"SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=1"};
  EXPECT_TRUE(fails(run(no_launcher, train(), as_task), 2, {"4 tasks", "--mpi=pmi", "WEFT_ALONE"}));
  EXPECT_FALSE(fs::exists(out));
  EXPECT_EQ(run(no_launcher, {"--version"}, as_task + Words{"WEFT_ALONE=1"}).status, 0);
  EXPECT_EQ(
      run(no_launcher, {"--version"}, as_task + Words{"SLURM_PTY_PORT=1", "SLURM_PROCID=0"}).status,
      0);
  EXPECT_TRUE(fails(run(no_launcher, {"info"}, {"PMI_SIZE=3"}), 2, {"3 tasks", "the mpirun of"}));
  EXPECT_EQ(run(1, {"--version"}, as_task).status, 0) << "mpirun inside a step";
}

}  // namespace
}  // namespace weft::test
