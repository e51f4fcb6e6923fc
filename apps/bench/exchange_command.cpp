#include <array>

#include "bench/exchange.hpp"
#include "bench/measuring.hpp"
#include "common/comm_options.hpp"
#include "common/json.hpp"

namespace weft::app {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 5> exchange_tasks{{
    {"gather", "local gather, without planning"},
    {"pull", "pull"},
    {"push", "push"},
    {"step", "lookup and row-wise Adagrad"},
    {"pooled_step", "pooled bags and row-wise Adagrad"},
}};

std::string exchange_table(const Json& report) {
  const Json& seconds = report["seconds"];
  TextTable rows{{"task", "ms", "M rows/s a rank", "choosing units"}};
  for (const auto& [task, title] : exchange_tasks) {
    const auto time = seconds[task].get<double>();
    const std::string units = task + std::string("_units");
    rows.push_back({title, fmt::format("{:.2f}", time * 1e3),
                    fmt::format("{:.2f}", report["ids"].get<double>() / time / 1e6),
                    seconds.contains(units)
                        ? fmt::format("{:.1f}%", 100 * seconds[units].get<double>() / time)
                        : ""});
  }
  return fmt::format(
      "{} x {} floats on {} ranks, {} ids a rank\n\n{}\nBuffers took {} on a rank, and the timed "
      "rounds allocated {} Views.\n",
      report["rows"].dump(), report["dim"].dump(), report["ranks"].dump(), report["ids"].dump(),
      aligned(rows), size_text(report["extra_bytes"].get<std::int64_t>()),
      report["allocations"].dump());
}

}  // namespace

ExitStatus bench_exchange_command(Runtime& runtime, const Arguments& arguments) {
  ExchangeWorkload workload;
  CommOptions comm;
  bool wants_json = false;
  const Communicator& ranks = runtime.world();
  Options options(
      "bench exchange", "[options]",
      "Times pulls, pushes and table steps with their planning, beside a purely local gather.");
  options.integer("rows", workload.rows, ranks.size(), std::int64_t{1} << 40U, "of the table");
  options.integer("dim", workload.dim, 1, 4096, "floats in a row");
  options.integer("ids", workload.ids, 1, 1 << 28, "on each rank");
  options.integer("bag-size", workload.bag_size, 1, 1 << 28, "ids in a bag");
  options.number("zipf", workload.zipf, 0, 10,
                 "the exponent of the ids' law, such as 1.05; 0 for uniform");
  options.integer("rounds", workload.rounds, 1, 10'000, "timed rounds, of which the median counts");
  add_comm_options(options, comm);
  options.flag("json", wants_json, "report as JSON");
  if (!options.parse(ranks, arguments)) return exit_done;
  if (workload.zipf == 1) bad_input("--zipf is 1, which is not supported; use 1.001");
  runtime.connect(comm);

  const ExchangeTimes times = time_exchanges(ranks, workload);
  if (times.wrong != 0)
    throw Error(Error::Kind::io,
                fmt::format("{} elements arrived wrong; check the network", times.wrong));
  Json report{{"rows", workload.rows},
              {"dim", workload.dim},
              {"ids", workload.ids},
              {"ranks", ranks.size()},
              {"allocations", times.allocations},
              {"extra_bytes", times.extra_bytes}};
  for (const auto& [task, seconds] : times.seconds) report["seconds"][task] = median_of(seconds);
  print_result(ranks, wants_json ? as_line(report) : exchange_table(report));
  return exit_done;
}

}  // namespace weft::app
