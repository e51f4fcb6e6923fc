#include <limits>
#include <sstream>

#include "common/json.hpp"
#include "common/options.hpp"
#include "weft/data/walks.hpp"

namespace weft::app {
namespace {

std::string walks_as_text(const WalkReport& report, const std::string& folder) {
  return fmt::format(
      "{} {}: {} walks with {} steps in all, on {} nodes and {} edges{}\n",
      report.reused ? "already packed in" : "packed into", folder, report.walks,
      report.tokens - 2 * report.walks, report.nodes, report.edges,
      report.dead_ends > 0 ? fmt::format(", with dead ends at {} nodes", report.dead_ends) : "");
}

std::string walks_as_json(const WalkReport& report, const std::string& folder) {
  return as_line({{"folder", folder},
                  {"nodes", report.nodes},
                  {"edges", report.edges},
                  {"dead_ends", report.dead_ends},
                  {"walks", report.walks},
                  {"tokens", report.tokens},
                  {"reused", report.reused},
                  {"warnings", report.warnings}});
}

}  // namespace

ExitStatus data_walks_command(Runtime& runtime, const Arguments& arguments) {
  constexpr std::int64_t any = std::numeric_limits<std::int64_t>::max();
  Arguments inputs;
  std::string folder;
  WalkOptions walk{.show_progress = true, .should_stop = [&] { return runtime.stop_requested(); }};
  auto seed = static_cast<std::int64_t>(walk.seed);
  bool has_header = false;
  bool has_comments = false;
  bool wants_json = false;

  Options options("data walks", "EDGES... --out DIR [options]",
                  "Packs DeepWalk's or node2vec's random walks on a graph, for 'weft train --data "
                  "DIR'. Each line of\nEDGES names two nodes. Any number of ranks gives the same "
                  "bytes, and each machine holds the whole\ngraph. After a stop or a kill, the "
                  "same command goes on.");
  options.operands(inputs);
  options.required_text("out", "DIR", folder, "the folder to make");
  options.integer("walks", walk.walks, 1, 1'000'000, "walks from each node");
  options.integer("length", walk.length, 2, 1'000'000, "nodes in a walk");
  options.number("p", walk.p, 1e-9, 1e9, "below 1, a walk turns back more often");
  options.number("q", walk.q, 1e-9, 1e9, "below 1, a walk moves outward more often");
  options.integer("seed", seed, 0, any, "decides every random choice");
  options.flag("directed", walk.directed, "an edge leads only from its first node to its second");
  options.flag("weighted", walk.weighted, "choose edges by the weight that follows their nodes");
  options.flag("header", has_header,
               "each file starts with the names of its columns; or --no-header (default: as the "
               "files show)");
  options.flag("comments", has_comments,
               "lines that start with # or % are comments; or --no-comments (default: as the files "
               "show)");
  options.custom(
      "columns", "LIST",
      [&](const std::string& list) {
        walk.columns.clear();
        std::istringstream names(list);
        for (std::string name; std::getline(names, name, ',');) walk.columns.push_back(name);
      },
      "those of both nodes and any weight, by name or from 1, as in 1,3 (default: source, target "
      "and weight, or the first ones)");
  options.custom(
      "delimiter", "TEXT", [&](const std::string& text) { walk.delimiter = text; },
      "what lies between fields, such as comma, tab or space (default: as the files show)");
  options.integer("skip-lines", walk.skip_lines, 0, any, "lines to leave out at the top of a file");
  options.flag("overwrite", walk.overwrite,
               "delete what DIR holds, if it was packed in another way");
  options.flag("json", wants_json, "report as JSON");
  const Communicator& ranks = runtime.world();
  if (!options.parse(ranks, arguments)) return exit_done;
  walk.seed = static_cast<std::uint64_t>(seed);
  if (options.was_given("header")) walk.header = has_header;
  if (options.was_given("comments")) walk.comments = has_comments;

  const WalkReport report = pack_walks(ranks, {inputs.begin(), inputs.end()}, folder, walk);
  for (const std::string& warning : report.warnings) print_warning(ranks, warning);
  wait_for_stdout(runtime);
  print_result(ranks, (wants_json ? walks_as_json : walks_as_text)(report, folder));
  return exit_done;
}

}  // namespace weft::app
