#include <fmt/format.h>

#include <optional>

#include "common/comm_options.hpp"
#include "common/json.hpp"
#include "info/connecting.hpp"
#include "weft/core/version.hpp"

namespace weft::app {
namespace {

/// Such as "0-3,8".
std::string as_ranges(const std::vector<int>& numbers) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(numbers[first])
                                 : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return fmt::format("{}", fmt::join(runs, ","));
}

Json own_entry(const Runtime& runtime, const std::optional<Mesh>& mesh) {
  const Placement& placement = runtime.placement();
  Json entry{{"rank", runtime.world().rank()}, {"host", placement.host},
             {"node", placement.node},         {"cores", placement.cores},
             {"kernels", runtime.summary()},   {"gpu", nullptr},
             {"coordinates", Json::object()}};
  if (placement.gpu >= 0) {
    entry["gpu"] = {
        {"index", placement.gpu}, {"name", placement.gpu_name}, {"uuid", placement.gpu_uuid}};
  }
  for (const Axis& axis : mesh ? mesh->layout().axes() : std::vector<Axis>()) {
    entry["coordinates"][axis.name] = (*mesh)[axis.name].rank();
  }
  return entry;
}

/// Collective; complete on rank 0.
Json facts_of(const Runtime& runtime, const std::optional<Mesh>& mesh) {
  Json versions{{"Weft", version()}};
  Json backends = Json::array({"mpi"});
  for (const Component& component : runtime.components()) {
    versions[component.name] = component.version;
    if (component.name == "NCCL") backends.push_back("nccl");
  }
  Json ranks = Json::array();
  for (const std::string& entry : runtime.world().gather(as_line(own_entry(runtime, mesh)))) {
    ranks.push_back(Json::parse(entry));
  }
  Json groups = Json::object();
  for (const Axis& axis : mesh ? mesh->layout().axes() : std::vector<Axis>()) {
    groups[axis.name] = mesh->layout().groups(axis.name);
  }
  Json settings = Json::array();
  for (const CommSetting& setting : runtime.comm_settings()) {
    settings.push_back({{"group", setting.group},
                        {"key", setting.key},
                        {"value", setting.value},
                        {"effect", name_of(setting.effect)},
                        {"reason", setting.reason}});
  }
  return {{"versions", versions},
          {"backends", backends},
          {"backend", name_of(runtime.backend())},
          {"mesh", mesh ? Json(mesh->layout().to_string()) : Json()},
          {"ranks", ranks},
          {"groups", groups},
          {"settings", settings}};
}

std::string text_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string ranks_text(const Json& ranks) {
  TextTable rows{{"rank", "host", "cores", "device", "coordinates"}};
  for (const Json& rank : ranks) {
    const Json& gpu = rank["gpu"];
    std::vector<std::string> coordinates;
    for (const auto& axis : rank["coordinates"].items())
      coordinates.push_back(axis.key() + '=' + text_of(axis.value()));
    rows.push_back({text_of(rank["rank"]), text_of(rank["host"]),
                    as_ranges(rank["cores"].get<std::vector<int>>()),
                    gpu.is_null() ? text_of(rank["kernels"])
                                  : fmt::format("GPU {}: {} ({})", text_of(gpu["index"]),
                                                text_of(gpu["name"]), text_of(gpu["uuid"])),
                    coordinates.empty() ? "-" : fmt::format("{}", fmt::join(coordinates, ","))});
  }
  return aligned(rows);
}

std::string info_as_text(const Json& facts) {
  TextTable header;
  for (const auto& component : facts["versions"].items())
    header.push_back({component.key(), text_of(component.value())});
  header.push_back(
      {"Back end",
       fmt::format("{} (this build has {})", text_of(facts["backend"]),
                   fmt::join(facts["backends"].get<std::vector<std::string>>(), " and "))});
  if (!facts["mesh"].is_null()) header.push_back({"Mesh", text_of(facts["mesh"])});
  std::string text = aligned(header) + '\n' + ranks_text(facts["ranks"]);

  TextTable groups{{"axis", "groups"}};
  for (const auto& axis : facts["groups"].items()) {
    std::vector<std::string> lines;
    for (const Json& group : axis.value())
      lines.push_back('{' + as_ranges(group.get<std::vector<int>>()) + '}');
    groups.push_back({axis.key(), fmt::format("{}", fmt::join(lines, " "))});
  }
  TextTable settings{{"group", "key", "value", "effect", "reason"}};
  for (const Json& setting : facts["settings"]) {
    std::vector<std::string>& row = settings.emplace_back();
    for (const Json& cell : setting) row.push_back(text_of(cell));
  }
  for (const TextTable* table : {&groups, &settings}) {
    if (table->size() > 1) text += '\n' + aligned(*table);
  }
  return text;
}

}  // namespace

ExitStatus info_command(Runtime& runtime, const Arguments& arguments) {
  std::string shape;
  MeshOptions placement;
  CommOptions comm{.report_settings = false};
  bool wants_json = false;

  Options options(
      "info", "[options]",
      "Starts the back end, and prints the versions, where each rank runs, the groups of "
      "a mesh, and\nwhat becomes of each NCCL setting.");
  options.text("mesh", "SHAPE", shape, "named axes, as in dp=2,tp=2,pp=rest");
  add_mesh_options(options, placement);
  add_comm_options(options, comm);
  options.flag("json", wants_json, "report as JSON");
  if (!options.parse(runtime.world(), arguments)) return exit_done;

  runtime.connect(comm);
  std::optional<Mesh> mesh;
  if (!shape.empty()) mesh.emplace(runtime, parse_axes(shape), placement);
  connect_groups(runtime.world(), mesh);
  const Json facts = facts_of(runtime, mesh);
  print_result(runtime.world(), wants_json ? as_line(facts) : info_as_text(facts));
  return exit_done;
}

}  // namespace weft::app
