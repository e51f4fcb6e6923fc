#include <array>

#include "bench/data.hpp"
#include "bench/measuring.hpp"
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
  options.integer("block-size", workload.block_size, 1, 1 << 20, "tokens in a sample");
  options.integer("rank-batch", workload.batch, 1, 1024, "samples in a step, on each rank");
  options.text("pack", "INPUT", input, "text to time the packing of");
  options.text("tokenizer", "PATH", tokenizer, "a tokenizer.json for --pack, in place of words");
  options.integer("rounds", workload.rounds, 1, 10'000, "timed rounds, of which the median counts");
  add_comm_options(options, comm);
  options.flag("json", wants_json, "report as JSON");
  if (!options.parse(ranks, arguments)) return exit_done;

  const ScratchFolder scratch(ranks, parent);
  Json report{{"ranks", ranks.size()}};
  std::string text;
  if (input.empty()) {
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
