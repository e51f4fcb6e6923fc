// weft ckpt info, verify and diff.

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <optional>

#include "ckpt/paths.hpp"
#include "common/json.hpp"
#include "common/options.hpp"
#include "common/verdict.hpp"
#include "weft/checkpoint/diff.hpp"
#include "weft/checkpoint/python_value.hpp"

namespace weft::app {
namespace {

constexpr std::size_t any_number = 0;

/// The command's checkpoints; none if it has only printed its help.
std::vector<std::string> parse(const Communicator& ranks, const Arguments& arguments,
                               Options options, std::size_t count, bool& wants_json) {
  Arguments paths;
  options.operands(paths);
  options.flag("json", wants_json, "report as JSON");
  if (!options.parse(ranks, arguments)) return {};
  if (paths.empty() || (count != any_number && paths.size() != count)) {
    bad_input("got {} paths; give {}", paths.size(),
              count == 2 ? "two checkpoints" : "a checkpoint");
  }
  for (std::string& path : paths) path = checkpoint_at(ranks, path);
  return paths;
}

Json json_of(const CommonValue& value) {
  const double* const number = std::get_if<double>(&value);
  if (number != nullptr && !std::isfinite(*number)) return fmt::format("{}", *number);
  return std::visit([](const auto& held) { return Json(held); }, value);
}

std::string_view type_of(const TensorInfo& tensor) {
  return tensor.is_object ? "OBJECT" : name_of(tensor.type);
}

std::int64_t bytes_in(const CheckpointInfo& info) {
  return std::accumulate(
      info.tensors.begin(), info.tensors.end(), std::int64_t{0},
      [](std::int64_t sum, const TensorInfo& tensor) { return sum + tensor.bytes; });
}

using Texts = std::map<std::string, std::string>;

/// The small objects that are single Python values, as JSON. Collective; only rank 0 gets them.
Texts python_values(const Communicator& ranks, const CheckpointReader& reader,
                    const CheckpointInfo& info) {
  Texts values;
  State state;
  for (const TensorInfo& tensor : info.tensors) {
    if (ranks.rank() == 0 && tensor.is_object && tensor.shape.empty() && tensor.bytes <= 16 << 10)
      state.add(tensor.key, ShardedObject::of(values[tensor.key], {}, {}));
  }
  if (ranks.any(!values.empty())) reader.load(state);
  Texts readable;
  for (const auto& [key, bytes] : values) {
    try {
      readable.emplace(key, python_value_as_json(bytes));
    } catch (const Error&) {
      continue;  // it is some other program's bytes
    }
  }
  return readable;
}

using Links = std::vector<std::filesystem::path>;

Json as_json(const std::string& path, const CheckpointInfo& info, const Links& links,
             const Texts& values) {
  Json json{{"path", path},
            {"format", name_of(info.format)},
            {"version", info.version},
            {"ranks", info.ranks},
            {"files", info.files},
            {"bytes", bytes_in(info)},
            {"tensors", Json::array()},
            {"common", Json::object()},
            {"python_values", Json::object()},
            {"settings", info.settings},
            {"left_out", info.left_out},
            {"earlier_links", Json::array()}};
  for (const auto& link : links) json["earlier_links"].push_back(link.string());
  for (const TensorInfo& tensor : info.tensors) {
    json["tensors"].push_back({{"key", tensor.key},
                               {"type", type_of(tensor)},
                               {"shape", tensor.shape},
                               {"pieces", tensor.pieces},
                               {"bytes", tensor.bytes}});
  }
  for (const auto& [key, value] : info.common) json["common"][key] = json_of(value);
  for (const auto& [key, text] : values) json["python_values"][key] = Json::parse(text);
  return json;
}

std::string as_text(const std::string& path, const CheckpointInfo& info, const Links& links,
                    const Texts& values) {
  const std::string size = fmt::format("{} in {} file{}", size_text(bytes_in(info)), info.files,
                                       info.files == 1 ? "" : "s");
  std::string text = info.format != CheckpointFormat::weft
                         ? fmt::format("{}: format {}, {}\n", path, name_of(info.format), size)
                         : fmt::format("{}: version {}, {}, saved on {} rank{}\n", path,
                                       info.version, size, info.ranks, info.ranks == 1 ? "" : "s");
  TextTable chain{{"this increment needs", "as"}};
  for (const auto& link : links)
    chain.push_back({link.string(), chain.size() == 1 ? "its base" : "an earlier increment"});
  TextTable tensors{{"tensor", "type", "shape", "pieces", "size"}};
  for (const TensorInfo& tensor : info.tensors) {
    if (values.contains(tensor.key)) continue;
    tensors.push_back({tensor.key, std::string(type_of(tensor)),
                       fmt::format("[{}]", fmt::join(tensor.shape, ", ")),
                       std::to_string(tensor.pieces), size_text(tensor.bytes)});
  }
  TextTable common{{"common", "value"}};
  for (const auto& [key, value] : info.common) common.push_back({key, json_of(value).dump()});
  TextTable settings{{"setting", "value"}};
  for (const auto& [key, value] : info.settings) settings.push_back({key, value});
  TextTable objects{{"Python object", "value"}};
  for (const auto& [key, value] : values) objects.push_back({key, fmt::format("{:.200}", value)});
  TextTable left_out{{"left out", "reason"}};
  for (const auto& [key, reason] : info.left_out) left_out.push_back({key, reason});
  for (const TextTable* table : {&chain, &tensors, &common, &objects, &settings, &left_out}) {
    if (table->size() > 1) text += '\n' + aligned(*table);
  }
  return text;
}

}  // namespace

ExitStatus ckpt_info_command(Runtime& runtime, const Arguments& arguments) {
  const Communicator& ranks = runtime.world();
  bool wants_json = false;
  const auto paths = parse(
      ranks, arguments,
      {"ckpt info", "PATH [options]",
       std::string("Lists what a checkpoint holds, without reading its tensors.") + path_help},
      1, wants_json);
  if (paths.empty()) return exit_done;
  const CheckpointReader reader(ranks, paths[0]);
  const CheckpointInfo info = reader.info();
  const Texts values = python_values(ranks, reader, info);
  const Links links = reader.earlier_links();
  print_result(ranks, wants_json ? as_line(as_json(paths[0], info, links, values))
                                 : as_text(paths[0], info, links, values));
  return exit_done;
}

ExitStatus ckpt_verify_command(Runtime& runtime, const Arguments& arguments) {
  const Communicator& ranks = runtime.world();
  bool wants_json = false;
  const auto paths = parse(
      ranks, arguments,
      {"ckpt verify", "PATH... [options]",
       std::string("Checks every byte of checkpoints, and exits 1 if any is damaged.") + path_help},
      any_number, wants_json);
  if (paths.empty()) return exit_done;
  return verify_each(ranks, paths, wants_json, [&](const std::string& path) {
    const CheckpointReader reader(ranks, path);
    Findings findings{reader.verify({.show_progress = true})};
    const CheckpointInfo info = reader.info();
    if (!info.has_checksums)
      print_warning(ranks,
                    fmt::format("'{}' has no checksums, so a changed value would pass", path));
    for (const auto& [key, reason] : info.left_out)
      findings.unchecked.push_back(fmt::format("'{}': {}", key, reason));
    return findings;
  });
}

ExitStatus ckpt_diff_command(Runtime& runtime, const Arguments& arguments) {
  const Communicator& ranks = runtime.world();
  bool wants_json = false;
  const auto paths = parse(ranks, arguments,
                           {"ckpt diff", "PATH PATH [options]",
                            std::string("Compares global values bit for bit, whatever the "
                                        "sharding, and exits 0 only if all are equal.") +
                                path_help},
                           2, wants_json);
  if (paths.empty()) return exit_done;
  const std::vector<Difference> differences =
      diff_checkpoints(ranks, paths[0], paths[1], {.show_progress = true});
  Json json{{"first", paths[0]},
            {"second", paths[1]},
            {"equal", differences.empty()},
            {"differences", Json::array()},
            {"not_compared", Json::array()}};
  TextTable rows;
  for (const auto& [key, how, was_compared] : differences) {
    json[was_compared ? "differences" : "not_compared"].push_back({{"key", key}, {"how", how}});
    rows.push_back({key, how});
  }
  const char* verdict = differences.empty() ? "are equal" : "differ";
  if (!differences.empty() && json["differences"].empty()) {
    json["equal"] = nullptr;
    verdict = "are equal in what could be compared";
  }
  const std::string text =
      fmt::format("{} and {} {}\n", paths[0], paths[1], verdict) + aligned(rows);
  print_result(ranks, wants_json ? as_line(json) : text);
  return differences.empty() ? exit_done : exit_failed;
}

}  // namespace weft::app
