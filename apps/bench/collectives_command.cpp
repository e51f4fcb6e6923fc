#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "bench/collectives.hpp"
#include "common/comm_options.hpp"
#include "common/config_file.hpp"
#include "common/json.hpp"
#include "weft/mesh/cost.hpp"

namespace weft::app {
namespace {

struct BenchArguments {
  std::string mesh = "all=rest";
  MeshOptions placement;
  CommOptions comm;
  std::vector<Collective> collectives;
  ElementType type = ElementType::f32;
  std::int64_t min_bytes = 16;
  std::int64_t max_bytes = std::int64_t{1} << 24U;
  std::int64_t factor = 4;
  std::int64_t rounds = 21;
  bool wants_json = false;
};

std::vector<Collective> collectives_in(const std::string& list) {
  std::vector<Collective> collectives;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    std::string name = lower_case(list.substr(start, end - start));
    std::erase(name, ' ');
    std::ranges::replace(name, '-', '_');
    const auto* const found = std::ranges::find(collective_names, name);
    if (found == collective_names.end())
      bad_input("'{}' is not known; choose from {}", name, fmt::join(collective_names, ", "));
    collectives.push_back(static_cast<Collective>(found - collective_names.begin()));
    start = end + 1;
  }
  return collectives;
}

ElementType type_in(const std::string& name) {
  for (const ElementType type : {ElementType::f32, ElementType::f16, ElementType::bf16}) {
    if (lower_case(name) == lower_case(std::string(name_of(type)))) return type;
  }
  bad_input("'{}' is not valid; use f32, f16 or bf16", name);
}

void declare_options(Options& options, BenchArguments& into) {
  constexpr std::int64_t largest = std::int64_t{1} << 40U;
  options.text("mesh", "SHAPE", into.mesh, "each axis is timed, as in dp=2,tp=rest");
  add_mesh_options(options, into.placement);
  options.custom(
      "only", "LIST", [&into](const std::string& list) { into.collectives = collectives_in(list); },
      fmt::format("some of {}", fmt::join(collective_names, ", ")));
  options.custom(
      "type", "NAME", [&into](const std::string& name) { into.type = type_in(name); },
      "f32 (the default), f16 or bf16");
  options.bytes("min-bytes", into.min_bytes, 1, largest, "the first size");
  options.bytes("max-bytes", into.max_bytes, 1, largest, "the largest size");
  options.integer("factor", into.factor, 2, 1 << 20, "from one size to the next");
  options.integer("rounds", into.rounds, 1, 10'000, "timed rounds, of which the median counts");
  add_comm_options(options, into.comm);
  options.flag("json", into.wants_json, "report as JSON");
}

/// What a link carries for each byte of the array, as nccl-tests counts it.
double bus_factor(Collective collective, int ranks) {
  const double others = (ranks - 1.0) / ranks;
  if (collective == Collective::all_reduce) return 2 * others;
  return is_cut_in_parts(collective) ? others : 1;
}

Json time_sizes(const Runtime& runtime, const Mesh& mesh, const Axis& axis, Collective collective,
                const BenchArguments& given) {
  const std::int64_t width = size_of(given.type);
  const std::int64_t unit = is_cut_in_parts(collective) ? axis.size : 1;
  const bool has_bare_form =
      runtime.backend() == Backend::mpi && views_are_on_host() && given.type == ElementType::f32;
  Json rows = Json::array();
  for (std::int64_t size = given.min_bytes; size <= given.max_bytes; size *= given.factor) {
    const std::int64_t count = std::max<std::int64_t>(size / width / unit, 1) * unit;
    if (!rows.empty() && rows.back()["count"] == count) continue;
    const CollectiveTimes times =
        time_collective(mesh.all(), mesh[axis.name],
                        {collective, given.type, count, static_cast<int>(given.rounds),
                         has_bare_form && count <= INT_MAX});
    const double rate = static_cast<double>(count * width) / times.microseconds / 1e3;
    rows.push_back({{"bytes", count * width},
                    {"count", count},
                    {"microseconds", times.microseconds},
                    {"algorithm_gb_per_s", rate},
                    {"bus_gb_per_s", rate * bus_factor(collective, axis.size)},
                    {"bare_mpi_microseconds",
                     times.bare_mpi_microseconds ? Json(*times.bare_mpi_microseconds) : Json()},
                    {"wrong", times.wrong}});
  }
  return rows;
}

std::string table_of(const Json& rows) {
  std::string text =
      fmt::format("{:>12} {:>12} {:>11} {:>11} {:>6} {:>12} {:>8}\n", "bytes", "time us",
                  "algbw GB/s", "busbw GB/s", "wrong", "bare MPI us", "ratio");
  for (const Json& row : rows) {
    const auto time = row["microseconds"].get<double>();
    text +=
        fmt::format("{:>12} {:>12.2f} {:>11.3f} {:>11.3f} {:>6}", row["bytes"].get<std::int64_t>(),
                    time, row["algorithm_gb_per_s"].get<double>(),
                    row["bus_gb_per_s"].get<double>(), row["wrong"].get<std::int64_t>());
    const Json& bare = row["bare_mpi_microseconds"];
    text += bare.is_null() ? fmt::format(" {:>12} {:>8}\n", "-", "-")
                           : fmt::format(" {:>12.2f} {:>8.3f}\n", bare.get<double>(),
                                         time / bare.get<double>());
  }
  return text;
}

}  // namespace

ExitStatus bench_collectives_command(Runtime& runtime, const Arguments& arguments) {
  BenchArguments given;
  for (std::size_t index = 0; index < collective_names.size(); ++index)
    given.collectives.push_back(static_cast<Collective>(index));
  Options options(
      "bench collectives", "[options]",
      "Times the collectives along each axis of a mesh, on all its groups at once, and "
      "checks their\nresults. On the MPI back end, bare MPI calls take turns with them.");
  declare_options(options, given);
  if (!options.parse(runtime.world(), arguments)) return exit_done;
  if (!options.was_given("max-bytes")) given.max_bytes = std::max(given.max_bytes, given.min_bytes);
  if (!options.was_given("min-bytes")) given.min_bytes = std::min(given.max_bytes, given.min_bytes);
  if (given.min_bytes > given.max_bytes) {
    bad_input("--min-bytes is {}, above --max-bytes {}; swap them", given.min_bytes,
              given.max_bytes);
  }

  runtime.connect(given.comm);
  const Mesh mesh(runtime, parse_axes(given.mesh), given.placement);
  const auto print_text = [&](const std::string& text) {
    if (!given.wants_json) print_result(mesh.all(), text);
  };
  print_text(fmt::format("{} on {} over {} ({})\n", name_of(given.type), mesh.layout().to_string(),
                         name_of(runtime.backend()), runtime.summary()));
  const CostModel model = profile(
      mesh, {.bytes = std::clamp<std::int64_t>(given.max_bytes, 1024, ProfileOptions().bytes),
             .repeats = static_cast<int>(given.rounds)});

  Json axes = Json::array();
  std::int64_t wrong = 0;
  for (const Axis& axis : mesh.layout().axes()) {
    if (axis.size == 1 && mesh.layout().size() > 1) continue;
    const Link& link = model.link(axis.name);
    print_text(fmt::format("\naxis {}, {} ranks: alpha {:.2f} us, beta {:.3g} us a byte\n",
                           axis.name, axis.size, link.alpha, link.beta));
    Json results = Json::object();
    for (const Collective collective : given.collectives) {
      const std::string name(collective_names.at(static_cast<std::size_t>(collective)));
      results[name] = time_sizes(runtime, mesh, axis, collective, given);
      for (const Json& row : results[name]) wrong += row["wrong"].get<std::int64_t>();
      print_text(fmt::format("\n{} on {}\n{}", name, axis.name, table_of(results[name])));
    }
    axes.push_back({{"axis", axis.name},
                    {"ranks", axis.size},
                    {"alpha", link.alpha},
                    {"beta", link.beta},
                    {"collectives", std::move(results)}});
  }
  if (given.wants_json) {
    print_result(mesh.all(), as_line({{"backend", name_of(runtime.backend())},
                                      {"type", name_of(given.type)},
                                      {"mesh", mesh.layout().to_string()},
                                      {"axes", std::move(axes)}}));
  }
  if (wrong == 0) return exit_done;
  throw Error(
      Error::Kind::io,
      fmt::format("{} elements arrived wrong; check the network, and any proto or buffer settings",
                  wrong));
}

}  // namespace weft::app
