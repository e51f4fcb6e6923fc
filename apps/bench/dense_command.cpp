#include "bench/dense.hpp"
#include "bench/measuring.hpp"
#include "common/comm_options.hpp"
#include "common/json.hpp"

namespace weft::app {
namespace {

struct DenseTask {
  const char* name;
  const char* title;
  const char* baseline = nullptr;
  const char* baseline_title = "";
};

constexpr std::array dense_tasks{
    DenseTask{"tree_sum", "tree sum", "plain_sum", "accumulation and reduce-scatter"},
    DenseTask{"adamw", "AdamW step, one microbatch a rank"},
    DenseTask{"clipped_adamw", "the same with clipping"},
    DenseTask{"exact_sum", "exact sum", "rounded_sum", "plain sum"},
    DenseTask{"exact_dot", "exact dot product", "rounded_dot", "plain dot product"},
    DenseTask{"reshard", "rows to columns", "all_to_all", "all-to-all"},
};

std::string dense_table(const Json& report) {
  const auto milliseconds = [&](const char* task) {
    return 1e3 * report["seconds"][task].get<double>();
  };
  const auto size_at = [&](const char* key) { return size_text(report[key].get<std::int64_t>()); };
  TextTable rows{{"task", "ms", "baseline", "ms", "ratio of times"}};
  for (const DenseTask& task : dense_tasks) {
    const double time = milliseconds(task.name);
    rows.push_back({task.title, fmt::format("{:.2f}", time), task.baseline_title, "", ""});
    if (task.baseline == nullptr) continue;
    rows.back()[3] = fmt::format("{:.2f}", milliseconds(task.baseline));
    rows.back()[4] = fmt::format("{:.2f}", time / milliseconds(task.baseline));
  }
  return fmt::format(
      "{} of gradients in {} microbatches, and {} doubles, on {} ranks\n\n{}\nFor the tree sum a "
      "rank sends {} on average and {} at most, against {} for a reduce-scatter.\nIt holds up to "
      "{}.\n",
      size_at("bytes"), report["microbatches"].dump(), report["values"].dump(),
      report["ranks"].dump(), aligned(rows), size_at("mean_sent_bytes"), size_at("most_sent_bytes"),
      size_at("plain_sent_bytes"), size_at("most_memory_bytes"));
}

}  // namespace

ExitStatus bench_dense_command(Runtime& runtime, const Arguments& arguments) {
  DenseWorkload workload;
  CommOptions comm;
  bool wants_json = false;
  const Communicator& ranks = runtime.world();
  Options options("bench dense", "[options]",
                  "Times gradient sums, AdamW, exact sums and resharding, beside plain forms whose "
                  "results depend on the ranks.");
  options.bytes("bytes", workload.bytes, 4, std::int64_t{1} << 40U,
                "of gradients, and of each rank's rows");
  options.integer("tensors", workload.tensors, 1, 1 << 20, "that the gradients are cut into");
  options.integer("microbatches", workload.microbatches, 0, 1 << 20,
                  "in a step of the tree sum; 0 for 4 on each rank");
  options.bytes("bucket-bytes", workload.bucket_bytes, 0, std::int64_t{1} << 40U,
                "of gradients or rows that are sent together; 0 for the library's choice");
  options.integer("values", workload.values, 1, std::int64_t{1} << 40U,
                  "doubles to sum exactly, over all ranks");
  options.integer("rounds", workload.rounds, 1, 10'000, "timed rounds, of which the median counts");
  add_comm_options(options, comm);
  options.flag("json", wants_json, "report as JSON");
  if (!options.parse(ranks, arguments)) return exit_done;
  runtime.connect(comm);

  const DenseTimes times = time_dense(ranks, workload);
  if (times.wrong != 0)
    throw Error(Error::Kind::io,
                fmt::format("{} results are wrong; check the network", times.wrong));
  Json report{{"bytes", workload.bytes},
              {"tensors", workload.tensors},
              {"microbatches", times.microbatches},
              {"values", workload.values},
              {"ranks", ranks.size()},
              {"mean_sent_bytes", times.mean_sent_bytes},
              {"most_sent_bytes", times.most_sent_bytes},
              {"plain_sent_bytes", workload.bytes / ranks.size() * (ranks.size() - 1)},
              {"most_memory_bytes", times.most_memory_bytes}};
  for (const auto& [task, seconds] : times.seconds) report["seconds"][task] = median_of(seconds);
  print_result(ranks, wants_json ? as_line(report) : dense_table(report));
  return exit_done;
}

}  // namespace weft::app
