#include <cstdlib>
#include <optional>

#include "bench/measuring.hpp"
#include "bench/tiers/tiers.hpp"
#include "common/json.hpp"
#include "common/options.hpp"

namespace weft::app {
namespace {

struct TiersRow {
  std::string title;
  const char* task;
  const char* limit_title;
  const char* limit;
  const char* target = "";
};

std::string tiers_table(const Json& report) {
  const std::vector<TiersRow> tasks{
      {"stall of a local save", "stall", "one copy", "copy", "1.1"},
      {"  and its polls", "stall_and_polls", "one copy", "copy"},
      {"  of the table", "table_stall", "one copy", "table_copy", "1.1"},
      {"local save and its copy", "local_save", "exchange and write", "bare_save", "1.3"},
      {"  in the background", "local_async_save", "exchange and write", "bare_save", "1.3"},
      {"  with parity", "parity_save", "exchange and write", "bare_save_beside_parity"},
      {fmt::format("restore on {} of {} ranks", report["survivors"].dump(), report["ranks"].dump()),
       "restore", "read", "local_read", "2"},
      {"increment of 1% of the rows", "increment", "full save", "full_save", "0.05"},
      {"step that tracks rows", "tracked_step", "step of a twin", "step", "1.02"},
      {"  before it does", "tracked_step_before", "step of a twin", "step_before"},
      {"load from the shared folder", "load", "read", "raw_read", "1.25"},
      {"  rows as columns", "load_columns", "read", "raw_read", "1.25"},
  };
  TextTable rows{{"task", "seconds", "beside", "seconds", "times as long", "target"}};
  for (const TiersRow& row : tasks) {
    if (!report["seconds"].contains(row.task)) continue;
    const auto time = report["seconds"][row.task].get<double>();
    const auto limit = report["seconds"][row.limit].get<double>();
    rows.push_back({row.title, fmt::format("{:.4f}", time), row.limit_title,
                    fmt::format("{:.4f}", limit), fmt::format("{:.3f}", time / limit), row.target});
  }
  const auto increment = report["increment_bytes"].get<std::int64_t>();
  const auto full = report["full_save_bytes"].get<std::int64_t>();
  const char* remark = "";
  if (report["pretends_groups"].get<bool>())
    remark = "The job has one, so each rank stands for one, with a local folder of its own.\n";
  if (report["groups"] == 1) remark = "One rank keeps no copy, and has none to restore from.\n";
  return fmt::format(
      "{} in {} tensors, and a table of {} rows of {}, on {} ranks in {} failure groups\n{}\n{}\n"
      "An increment has {}, or {:.2f}% of a full save's {}; the target is 2%.\n",
      size_text(report["bytes"].get<std::int64_t>()), report["tensors"].dump(),
      report["rows"].dump(), report["dim"].dump(), report["ranks"].dump(), report["groups"].dump(),
      remark, aligned(rows), size_text(increment),
      100 * static_cast<double>(increment) / static_cast<double>(full), size_text(full));
}

}  // namespace

ExitStatus bench_tiers_command(Runtime& runtime, const Arguments& arguments) {
  const char* const variable = std::getenv("WEFT_LOCAL_DIR");
  std::string parent = ".";
  std::string local_parent = variable != nullptr && *variable != '\0' ? variable : "/dev/shm";
  std::int64_t bytes = std::int64_t{1} << 29U;
  std::int64_t tensors = 32;
  std::int64_t rows = 10'000'000;
  std::int64_t dim = 16;
  std::int64_t rounds = 3;
  bool wants_json = false;
  Options options("bench tiers", "[options]",
                  "Times local saves, a restore after losing a failure group, increments of a "
                  "table, and loads\nfrom the shared folder, each beside its limit. Over all "
                  "ranks, it needs memory for five times\n--bytes or the table, and as much as "
                  "eight times that size in --local-dir.");
  options.text("dir", "DIR", parent, "a folder that all ranks see");
  options.text("local-dir", "DIR", local_parent,
               "a folder in each node's own memory or disk; or set WEFT_LOCAL_DIR");
  options.bytes("bytes", bytes, 4, std::int64_t{1} << 50U, "the size of the plain tensors");
  options.integer("tensors", tensors, 1, 1'000'000, "how many they are");
  options.integer("rows", rows, 1, std::int64_t{1} << 40U, "of the table");
  options.integer("dim", dim, 1, 4096, "floats in a row");
  options.integer("rounds", rounds, 1, 1000, "timed rounds, of which the median counts");
  options.flag("json", wants_json, "report as JSON");
  const Communicator& ranks = runtime.world();
  if (!options.parse(ranks, arguments)) return exit_done;
  runtime.connect({.backend = Backend::mpi});

  const ScratchFolder folder(ranks, parent);
  const Communicator alone = ranks.split(ranks.rank(), 0, "alone");
  std::optional<ScratchFolder> local;
  std::filesystem::path local_path;
  ranks.together([&] { local_path = local.emplace(alone, local_parent, "--local-dir").path(); });
  const FailureGroups groups = arrange_failure_groups(runtime);
  const std::int64_t side = side_for(bytes, tensors);
  const TiersTimes times = time_tiers(
      ranks,
      {{folder.path(), tensors, side, static_cast<int>(rounds)}, local_path, groups, rows, dim});
  if (times.wrong != 0)
    throw Error(Error::Kind::internal,
                fmt::format("{} elements were restored wrongly; check the memory", times.wrong));

  Json report{{"bytes", 4 * tensors * side * side},
              {"tensors", tensors},
              {"rows", rows},
              {"dim", dim},
              {"ranks", ranks.size()},
              {"groups", groups.count},
              {"pretends_groups", groups.are_pretended},
              {"survivors", groups.survivors}};
  for (const auto& [task, sizes] : times.bytes)
    report[task + "_bytes"] = static_cast<std::int64_t>(median_of(sizes));
  for (const auto& [task, seconds] : times.seconds) report["seconds"][task] = median_of(seconds);
  print_result(ranks, wants_json ? as_line(report) : tiers_table(report));
  return exit_done;
}

}  // namespace weft::app
