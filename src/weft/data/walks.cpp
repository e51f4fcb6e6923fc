#include "weft/data/walks.hpp"

#include <array>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/data/detail/formats/token_file.hpp"
#include "weft/data/detail/walks/edge_list.hpp"
#include "weft/data/detail/walks/walk_source.hpp"

namespace weft {
namespace {

void check_walk_options(const std::filesystem::path& folder, const WalkOptions& options) {
  if (folder.empty()) detail::bad_input("the name of the folder for the walks is empty; give one");
  if (options.walks < 1 || options.walks > 1'000'000)
    detail::bad_input("walks is {}; use 1 to 1000000", options.walks);
  if (options.length < 2 || options.length > 1'000'000)
    detail::bad_input("length is {}; use 2 to 1000000", options.length);
  for (const auto& [name, value] : {std::pair('p', options.p), std::pair('q', options.q)}) {
    const bool is_in_range = value >= 1e-9 && value <= 1e9;  // false for NaN
    if (!is_in_range) detail::bad_input("{} is {}; use 1e-9 to 1e9", name, value);
  }
  if (options.skip_lines < 0)
    detail::bad_input("skip-lines is {}; use 0 or more", options.skip_lines);
  if (!options.columns.empty() && options.columns.size() != (options.weighted ? 3 : 2)) {
    detail::bad_input(
        "columns has {} entries; name those of the two nodes, and a third only if the edges are "
        "weighted",
        options.columns.size());
  }
}

}  // namespace

WalkReport pack_walks(const Communicator& ranks, const std::vector<std::filesystem::path>& edges,
                      const std::filesystem::path& folder, const WalkOptions& options) {
  const detail::ProfileRegion region("weft::data::walks");
  ranks.together([&] { check_walk_options(folder, options); });
  detail::Heartbeat heartbeat(
      ranks, {options.show_progress, options.should_stop,
              fmt::format("stopped while making the walks of '{}'; run the same command again",
                          folder.string())});

  PackReport packed;
  detail::NamedGraph graph;
  heartbeat.run("read", 0, [&] {
    if (ranks.rank() != 0) return;
    graph = detail::build_graph(heartbeat,
                                detail::read_edge_lists(heartbeat, edges, options, packed.warnings),
                                options.directed, packed.warnings);
  });
  std::array figures{static_cast<std::int64_t>(graph.names.size()), graph.edges, graph.dead_ends};
  ranks.all_reduce(std::span(figures), Reduction::sum);
  const auto [nodes, edge_count, dead_ends] = figures;
  if (nodes * options.walks > detail::max_file_tokens / (options.length + 1)) {
    detail::bad_input(
        "{} walks of {} from each of {} nodes would be over 2^56 tokens; lower walks or length",
        options.walks, options.length, nodes);
  }

  const std::string name = ranks.rank() == 0 ? edges[0].filename().string() : "";
  detail::pack_from(heartbeat, *detail::walk_source(heartbeat, std::move(graph), name, options),
                    folder, {.overwrite = options.overwrite}, packed);
  return {.reused = packed.reused,
          .nodes = nodes,
          .edges = edge_count,
          .dead_ends = dead_ends,
          .walks = nodes * options.walks,
          .tokens = packed.tokens,
          .warnings = std::move(packed.warnings)};
}

}  // namespace weft
