#include "train/report/history.hpp"

#include <algorithm>
#include <stdexcept>
#include <string_view>

#include "common/json.hpp"
#include "weft/core/error.hpp"
#include "weft/core/files.hpp"

namespace weft::app {
namespace {

constexpr std::int64_t max_file_bytes = std::int64_t{1} << 30U;
constexpr std::size_t max_line_bytes = std::size_t{1} << 24U;
constexpr int max_depth = 8;

LaunchRecord launch_in(const Json& record) {
  LaunchRecord launch;
  record.at("step").get_to(launch.first_step);
  record.at("total_steps").get_to(launch.total_steps);
  record.at("ranks").get_to(launch.ranks);
  record.at("time").get_to(launch.start_time);
  record.at("mesh").get_to(launch.mesh);
  record.at("kernels").get_to(launch.kernels);
  if (record.contains("keep_last")) {
    launch.keep_last = record.at("keep_last").get<std::uint32_t>();
    record.at("keep_every").get_to(launch.keep_every);
  }
  if (record.value("data", Json()).is_string()) record.at("data").get_to(launch.data);
  if (record.value("from", Json()).is_string()) record.at("from").get_to(launch.from);
  return launch;
}

std::vector<PhaseSeconds> phases_in(const Json& by_rank) {
  std::vector<PhaseSeconds> ranks(by_rank.at(phase_names.front()).size());
  for (std::size_t phase = 0; phase < phase_names.size(); ++phase) {
    if (!by_rank.contains(phase_names.at(phase))) continue;
    const Json& seconds = by_rank.at(phase_names.at(phase));
    for (std::size_t rank = 0; rank < ranks.size(); ++rank)
      seconds.at(rank).get_to(ranks[rank].at(phase));
  }
  return ranks;
}

void take(const Json& record, History& history) {
  std::vector<LaunchRecord>& launches = history.launches;
  const auto event = record.at("event").get<std::string>();
  if (event == "start") launches.push_back(launch_in(record));
  if (event == "pack") history.packs.insert(record.at("fingerprint").get<std::string>());
  if (event == "pack" || launches.empty()) return;
  LaunchRecord& launch = launches.back();
  record.at("step").get_to(launch.last_step);
  record.at("seconds").get_to(launch.seconds);
  if (event == "progress") {
    const Json& loss = record.at("loss");
    launch.points.push_back({launch.last_step,
                             loss.is_null() ? std::nullopt : std::optional(loss.get<double>()),
                             record.at("words_per_second").get<double>()});
  } else if (event == "held_out") {
    launch.held_out_losses[launch.last_step] = record.at("loss").get<double>();
  } else if (event == "phases") {
    launch.phases = phases_in(record.at("by_rank"));
  } else if (event == "end") {
    record.at("ending").get_to(launch.ending);
    if (!record.at("error").is_null()) record.at("error").get_to(launch.error);
  }
}

/// Throws on a line that is not JSON, or nests more deeply than any record.
Json parse_record(std::string_view line) {
  return Json::parse(line, [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (depth > max_depth) throw std::length_error("too deep");
    return true;
  });
}

}  // namespace

History read_history(const std::filesystem::path& path) {
  History history;
  if (std::error_code ignored; std::filesystem::is_other(path, ignored)) return history;
  const std::string text = read_text(path, max_file_bytes);
  for (std::string_view left = text; !left.empty();) {
    const std::string_view line = left.substr(0, left.find('\n'));
    left.remove_prefix(std::min(line.size() + 1, left.size()));
    try {
      if (line.size() <= max_line_bytes) take(parse_record(line), history);
    } catch (const std::exception&) {
      continue;
    }
  }
  history.is_foreign = history.launches.empty() && history.packs.empty() &&
                       !text.starts_with(R"({"event":")") &&
                       text.find('\n', text.find_first_not_of(" \n")) != std::string::npos;
  return history;
}

History history_of_run(const std::filesystem::path& folder) {
  try {
    return read_history(folder / metrics_file_name);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace weft::app
