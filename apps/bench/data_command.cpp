#include <array>

#include "bench/data.hpp"
#include "bench/measuring.hpp"
#include "bench/records.hpp"
#include "common/comm_options.hpp"
#include "common/json.hpp"
#include "weft/data/pack.hpp"

namespace weft::app {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::pair<const char*, const char*>, 4> loading_tasks{{
    {"copy", "plain widening copy, in order"},
    {"first_epoch", "elastic order, first epoch"},
    {"later_epoch", "elastic order, later epoch"},
    {"litgpt_order", "lit-gpt's order, first epoch"},
}};

void bench_loading(const Communicator& ranks, const fs::path& folder, const DataWorkload& workload,
                   Json& report, std::string& text) {
  write_random_chunks(ranks, folder, workload);
  const auto rates = time_loading(ranks, folder, workload);
  TextTable rows{{"task", "M tokens/s a rank", "of the copy"}};
  for (const auto& [task, title] : loading_tasks) {
    const double rate = median_of(rates.at(task));
    report["tokens_per_second"][task] = rate;
    rows.push_back({title, fmt::format("{:.0f}", rate / 1e6),
                    fmt::format("{:.2f}", rate / median_of(rates.at("copy")))});
  }
  text = fmt::format("Batches of {} x {} tokens on {} ranks, from the page cache\n\n{}",
                     workload.batch, workload.block_size, ranks.size(), aligned(rows));
}

void bench_records(const Communicator& ranks, const fs::path& folder, RecordWorkload workload,
                   Json& report, std::string& text) {
  TextTable rows{{"table", "task", "M records/s", "of the copy"}};
  for (const char* table : {"ratings", "with_lists"}) {
    const auto rates = time_records(ranks, folder, workload);
    for (const char* task : {"copy", "first_epoch", "later_epoch", "one_by_one", "pack"}) {
      const double rate = median_of(rates.at(task));
      report["records_per_second"][table][task] = rate;
      rows.push_back({table, task, fmt::format("{:.1f}", rate / 1e6),
                      fmt::format("{:.2f}", rate / median_of(rates.at("copy")))});
    }
    workload.has_lists = true;
  }
  text = fmt::format("Batches of {} records on each of {} ranks, from the page cache\n\n{}",
                     workload.batch, ranks.size(), aligned(rows));
}

void bench_packing(const Communicator& ranks, const fs::path& input, const fs::path& folder,
                   const PackOptions& options, std::int64_t rounds, Json& report,
                   std::string& text) {
  std::vector<double> seconds;
  PackReport packed;
  for (std::int64_t round = 0; round < rounds; ++round) {
    seconds.push_back(
        seconds_for(ranks, [&] { packed = pack_dataset(ranks, {input}, folder, options); }));
    ranks.on_first_rank([&] { remove_durably(folder); });
  }
  report["pack_seconds"] = median_of(seconds);
  report["tokens"] = packed.tokens;
  text = fmt::format("{} ranks packed {} tokens in {:.2f} s: {:.1f} M tokens/s\n", ranks.size(),
                     packed.tokens, median_of(seconds),
                     static_cast<double>(packed.tokens) / median_of(seconds) / 1e6);
}

}  // namespace

ExitStatus bench_data_command(Runtime& runtime, const Arguments& arguments) {
  DataWorkload workload;
  std::int64_t records = 0;
  std::string parent = ".";
  std::string input;
  std::string tokenizer;
  CommOptions comm;
  bool wants_json = false;
  const Communicator& ranks = runtime.world();
  Options options("bench data", "[options]",
                  "Times shuffled batches beside a plain widening copy; or with --pack, packing.");
  options.text("dir", "DIR", parent, "where to put its files, which it removes");
  options.integer("tokens", workload.tokens, 1, std::int64_t{1} << 40U, "in the dataset");
  options.integer("records", records, 1, std::int64_t{1} << 40U,
                  "time this many records, in place of tokens");
  options.integer("block-size", workload.block_size, 1, 1 << 20, "tokens in a sample");
  options.integer("rank-batch", workload.batch, 1, 1 << 20,
                  "samples in a step, on each rank; for records, 8192 unless it is given");
  options.text("pack", "INPUT", input, "text to time the packing of");
  options.text("tokenizer", "PATH", tokenizer, "a tokenizer.json for --pack, in place of words");
  options.integer("rounds", workload.rounds, 1, 10'000, "timed rounds, of which the median counts");
  add_comm_options(options, comm);
  options.flag("json", wants_json, "report as JSON");
  if (!options.parse(ranks, arguments)) return exit_done;

  if (records == 0 && workload.batch > 1024)
    bad_input("--rank-batch is {}; for tokens, use 1 to 1024", workload.batch);

  const ScratchFolder scratch(ranks, parent);
  Json report{{"ranks", ranks.size()}};
  std::string text;
  if (records > 0) {
    runtime.connect(comm);
    bench_records(
        ranks, scratch.path(),
        {records, options.was_given("rank-batch") ? workload.batch : 8192, workload.rounds}, report,
        text);
  } else if (input.empty()) {
    runtime.connect(comm);
    bench_loading(ranks, scratch.path(), workload, report, text);
  } else {
    const PackOptions pack{
        .tokenizer = tokenizer.empty() ? TokenizerKind::words : TokenizerKind::bpe,
        .tokenizer_file = tokenizer};
    bench_packing(ranks, input, scratch.path() / "packed", pack, workload.rounds, report, text);
  }
  print_result(ranks, wants_json ? as_line(report) : text);
  return exit_done;
}

}  // namespace weft::app
