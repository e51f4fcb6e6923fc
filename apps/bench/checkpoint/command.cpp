#include <array>

#include "bench/checkpoint/checkpoint.hpp"
#include "bench/measuring.hpp"
#include "common/json.hpp"
#include "common/options.hpp"

namespace weft::app {
namespace {

struct Comparison {
  const char* task;
  const char* title;
  const char* limit;
  const char* limit_title;
};

constexpr std::array comparisons{
    Comparison{"save", "save", "raw_write", "write and fsync"},
    Comparison{"load", "load", "raw_read", "read"},
    Comparison{"load_columns", "load rows as columns", "raw_read", "read"},
    Comparison{"async_stall", "stall of an async save", "copy", "one copy"},
};

std::string checkpoint_table(const Json& report) {
  const auto bytes = report["bytes"].get<std::int64_t>();
  TextTable rows{{"task", "seconds", "GB/s", "plain limit", "GB/s", "speed ratio"}};
  for (const Comparison& comparison : comparisons) {
    const auto time = report["seconds"][comparison.task].get<double>();
    const auto limit = report["seconds"][comparison.limit].get<double>();
    rows.push_back({comparison.title, fmt::format("{:.4f}", time),
                    fmt::format("{:.2f}", static_cast<double>(bytes) / time / 1e9),
                    comparison.limit_title,
                    fmt::format("{:.2f}", static_cast<double>(bytes) / limit / 1e9),
                    fmt::format("{:.2f}", limit / time)});
  }
  return fmt::format(
      "{} in {} tensors on {} ranks; loads come from the page cache if it holds them\n\n{}\nA "
      "synchronous save or load took at most {} more memory on a rank.\n",
      size_text(bytes), report["tensors"].dump(), report["ranks"].dump(), aligned(rows),
      size_text(report["extra_bytes"].get<std::int64_t>()));
}

}  // namespace

ExitStatus bench_checkpoint_command(Runtime& runtime, const Arguments& arguments) {
  std::string parent = ".";
  std::int64_t bytes = std::int64_t{1} << 31U;
  std::int64_t tensors = 128;
  std::int64_t rounds = 3;
  bool wants_json = false;
  Options options(
      "bench checkpoint", "[options]",
      "Times saving and loading square matrices, with checksums and fsync, beside plain I/O of "
      "the\nsame bytes. It needs memory for four times --bytes, over all ranks.");
  options.text("dir", "DIR", parent, "a folder on the file system to time");
  options.bytes("bytes", bytes, 4, std::int64_t{1} << 50U, "the size of the checkpoint");
  options.integer("tensors", tensors, 1, 1'000'000, "how many it is cut into");
  options.integer("rounds", rounds, 1, 1000, "timed rounds, of which the median counts");
  options.flag("json", wants_json, "report as JSON");
  const Communicator& ranks = runtime.world();
  if (!options.parse(ranks, arguments)) return exit_done;
  runtime.connect({.backend = Backend::mpi});

  const ScratchFolder folder(ranks, parent);
  const std::int64_t side = side_for(bytes, tensors);
  const CheckpointTimes times =
      time_checkpoints(ranks, {folder.path(), tensors, side, static_cast<int>(rounds)});
  if (times.wrong != 0)
    throw Error(Error::Kind::internal,
                fmt::format("{} elements were loaded wrongly; check the memory", times.wrong));

  Json report{{"bytes", 4 * tensors * side * side},
              {"tensors", tensors},
              {"ranks", ranks.size()},
              {"extra_bytes", times.extra_bytes}};
  for (const auto& [task, seconds] : times.seconds) report["seconds"][task] = median_of(seconds);
  print_result(ranks, wants_json ? as_line(report) : checkpoint_table(report));
  return exit_done;
}

}  // namespace weft::app
