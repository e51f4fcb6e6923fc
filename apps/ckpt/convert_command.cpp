#include <fmt/format.h>

#include <array>

#include "ckpt/paths.hpp"
#include "common/json.hpp"
#include "common/options.hpp"
#include "weft/checkpoint/convert.hpp"

namespace weft::app {
namespace {

/// The parts between commas, without the blanks around them.
Arguments list_in(const std::string& text) {
  Arguments parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    std::string part = text.substr(start, end - start);
    part.erase(0, part.find_first_not_of(' '));
    part.erase(part.find_last_not_of(' ') + 1);
    if (part.empty()) bad_input("'{}' has an empty part; remove a comma", text);
    parts.push_back(std::move(part));
    start = end + 1;
  }
  return parts;
}

CheckpointFormat format_named(const std::string& given) {
  for (const auto format : {CheckpointFormat::weft, CheckpointFormat::hf, CheckpointFormat::dcp}) {
    if (upper_case(given) == upper_case(std::string(name_of(format)))) return format;
  }
  bad_input("'{}' cannot be written; use weft, hf or dcp", given);
}

/// As safetensors or PyTorch spell it, or as in "fp16".
ElementType float_named(const std::string& given) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> short_forms{
      {{"TORCH.", ""}, {"FLOAT", "F"}, {"FP", "F"}, {"E4M3FN$", "E4M3$"}}};
  std::string name = upper_case(given) + '$';
  for (const auto& [long_form, short_form] : short_forms) {
    if (const std::size_t at = name.find(long_form); at != std::string::npos)
      name.replace(at, long_form.size(), short_form);
  }
  name.pop_back();
  const std::optional<ElementType> type = element_type_named(name);
  if (!type) bad_input("'{}' is not a type; use f32, bf16, f16, f64, f8_e4m3 or f8_e5m2", given);
  return *type;
}

std::vector<ConvertOptions::Rename> rules_in(const std::string& text) {
  std::vector<ConvertOptions::Rename> rules;
  for (const std::string& rule : list_in(text)) {
    const std::size_t equals = rule.find('=');
    if (equals == std::string::npos) bad_input("'{}' has no '='; write it as 'model.*=*'", rule);
    rules.push_back({rule.substr(0, equals), rule.substr(equals + 1)});
  }
  return rules;
}

std::string as_text(const std::string& source, const std::string& target, CheckpointFormat format,
                    const ConvertReport& report) {
  std::string text = fmt::format(
      "converted {} ({}) to {} ({}): {} tensors and {} objects of {}, and {} other values\n",
      source, name_of(report.from), target, name_of(format), report.tensors, report.objects,
      size_text(report.bytes), report.values);
  if (!report.copied_files.empty())
    text += fmt::format("copied {}\n", fmt::join(report.copied_files, ", "));
  return text;
}

}  // namespace

ExitStatus ckpt_convert_command(Runtime& runtime, const Arguments& arguments) {
  Arguments paths;
  ConvertOptions convert{.show_progress = true,
                         .should_stop = [&runtime] { return runtime.stop_requested(); }};
  bool wants_json = false;
  Options options(
      "ckpt convert", "SOURCE TARGET --to weft|hf|dcp [options]",
      std::string("Writes a checkpoint in another format, and lists what that cannot "
                  "hold. The ranks share the work.\nIn a pattern, * stands for any text.") +
          path_help);
  options.operands(paths);
  options.custom(
      "to", "FORMAT", [&](const std::string& name) { convert.to = format_named(name); },
      "weft; hf, a Hugging Face folder; or dcp, for PyTorch's dcp.load (required)");
  options.custom(
      "include", "PATTERN,...", [&](const std::string& text) { convert.include = list_in(text); },
      "take only the keys that match one of these");
  options.custom(
      "exclude", "PATTERN,...", [&](const std::string& text) { convert.exclude = list_in(text); },
      "leave out the keys that match one of these");
  options.custom(
      "rename", "FROM=TO,...", [&](const std::string& text) { convert.rename = rules_in(text); },
      "rename keys by each rule in turn, such as 'model.*=*'");
  options.custom(
      "cast", "TYPE", [&](const std::string& name) { convert.cast = float_named(name); },
      "give all floats this type, such as bf16");
  options.custom(
      "no-cast", "PATTERN,...", [&](const std::string& text) { convert.no_cast = list_in(text); },
      "but not these, such as '*.step,*scale*'");
  options.bytes("max-shard-size", convert.max_shard_bytes, 1, std::int64_t{1} << 60U,
                "for hf: the most that a file holds");
  options.flag("overwrite", convert.overwrite,
               "delete the checkpoint in TARGET, and write this one in its place");
  options.flag("json", wants_json, "report as JSON");

  const Communicator& ranks = runtime.world();
  if (!options.parse(ranks, arguments)) return exit_done;
  if (paths.size() != 2) {
    bad_input("got {} paths; give a source and a target, and put patterns in quotes", paths.size());
  }
  if (!options.was_given("to")) bad_input("--to is required; use weft, hf or dcp");
  if (options.was_given("max-shard-size") && convert.to != CheckpointFormat::hf)
    bad_input("--max-shard-size applies to --to hf; leave it out");

  const std::string source = checkpoint_at(ranks, paths[0]);
  const ConvertReport report = convert_checkpoint(ranks, source, paths[1], convert);
  for (const auto& [key, reason] : report.left_out)
    print_warning(ranks, fmt::format("left out '{}': {}", key, reason));
  wait_for_stdout(runtime);
  print_result(ranks, wants_json ? as_line({{"source", source},
                                            {"target", paths[1]},
                                            {"from", name_of(report.from)},
                                            {"to", name_of(convert.to)},
                                            {"tensors", report.tensors},
                                            {"objects", report.objects},
                                            {"values", report.values},
                                            {"bytes", report.bytes},
                                            {"copied_files", report.copied_files},
                                            {"left_out", report.left_out}})
                                 : as_text(source, paths[1], convert.to, report));
  return exit_done;
}

}  // namespace weft::app
