#include "train/report/page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <functional>

#include "train/report/plots.hpp"

namespace weft::app {
namespace {

using Launches = std::span<const LaunchRecord>;

constexpr const char* style = R"(
:root { color-scheme: light dark; --faint: #8884; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 900px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.5em; margin: 0; overflow-wrap: anywhere; }
h2 { font-size: 1.15em; margin: 1.6em 0 .2em; }
h3 { font-size: 1em; font-weight: normal; margin: .8em 0 .3em; }
p { margin: .2em 0; }
.note { opacity: .7; font-size: .9em; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: .9em; }
th, td { text-align: left; padding: .3em .8em .3em 0; border-bottom: 1px solid var(--faint); }
svg { width: 100%; display: block; }
text { font-size: 12px; fill: currentColor; }
.share { fill: #000; text-anchor: middle; pointer-events: none; }
.grid { stroke: var(--faint); }
.curve { fill: none; stroke: #2f7ed8; stroke-width: 2; stroke-linecap: round; }
.restart { stroke: #d55e00; stroke-width: 1.5; stroke-dasharray: 5 4; }
rect { fill: var(--colour); }
i { display: inline-block; width: .8em; height: .8em; margin: 0 .3em 0 1em; background: var(--colour); }
.load { --colour: #bbb; } .sample { --colour: #eedd88; } .plan { --colour: #ee8866; }
.pull { --colour: #99ddff; } .gradients { --colour: #44bb99; } .update { --colour: #77aadd; }
.agree { --colour: #ffaabb; } .save { --colour: #bbcc33; }
)";

std::string duration_text(double seconds) {
  if (seconds < 120) return fmt::format("{:.1f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.1f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

std::string date_text(double time) {
  const auto whole = static_cast<std::time_t>(std::clamp(time, 0.0, 1e11));
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%F %T", ::gmtime_r(&whole, &parts));
  return text.data();
}

std::string ranks_text(const LaunchRecord& launch) {
  return fmt::format("{} rank{}", launch.ranks, launch.ranks == 1 ? "" : "s");
}

std::string ending_text(const LaunchRecord& launch, bool is_last) {
  if (launch.ending.empty()) return is_last ? "running, or killed since" : "killed, or lost";
  if (launch.ending == "signalled") return "stopped by a signal";
  return html_escaped(launch.error.empty() ? launch.ending : launch.ending + ": " + launch.error);
}

std::string summary(Launches launches) {
  const LaunchRecord& last = launches.back();
  double seconds = 0;
  for (const LaunchRecord& launch : launches) seconds += launch.seconds;
  return fmt::format(
      "<p>Step <b>{}</b> of {}, after {} in {} launch{}: <b>{}</b>.</p>\n"
      "<p class=\"note\">As of {} UTC. {}Dashed lines mark restarts.</p>\n",
      last.last_step, last.total_steps, duration_text(seconds), launches.size(),
      launches.size() == 1 ? "" : "es", ending_text(last, true),
      date_text(last.start_time + last.seconds),
      last.from.empty() ? "" : fmt::format("It started from {}. ", html_escaped(last.from)));
}

std::string over_steps(
    Launches launches, LinePlot plot,
    const std::function<std::optional<double>(const LaunchRecord::Point&)>& value_of) {
  for (const LaunchRecord& launch : launches) {
    plot.last_x = std::max(plot.last_x, static_cast<double>(launch.last_step));
    auto& line = plot.lines.emplace_back();
    for (const LaunchRecord::Point& point : launch.points) {
      if (const auto value = value_of(point))
        line.push_back({static_cast<double>(point.step), *value});
    }
    if (&launch == &launches.front()) continue;
    plot.marks.push_back({static_cast<double>(launch.first_step), ranks_text(launch),
                          fmt::format("restart at step {} on {}", launch.first_step, launch.mesh)});
  }
  return fmt::format("<h2>{}</h2>\n{}", plot.title, line_plot(plot));
}

/// One curve, since a step has the same loss in every launch of a run.
std::string held_out_plot(Launches launches) {
  std::map<std::int64_t, double> losses;
  LinePlot plot{.title = "Held-out loss"};
  for (const LaunchRecord& launch : launches) {
    if (launch.first_step == 0) losses.clear();  // it may be another run in the same folder
    for (const auto& [step, loss] : launch.held_out_losses) losses[step] = loss;
    plot.last_x = std::max(plot.last_x, static_cast<double>(launch.last_step));
  }
  if (losses.empty()) return "";
  auto& line = plot.lines.emplace_back();
  for (const auto& [step, loss] : losses) line.push_back({static_cast<double>(step), loss});
  return fmt::format("<h2>{}</h2>\n<p><b>{:.4f}</b> at step {}.</p>\n{}", plot.title,
                     losses.rbegin()->second, losses.rbegin()->first, line_plot(plot));
}

std::string phases(Launches launches) {
  constexpr int max_shown = 8;
  std::string html = "<h2>Time by phase and rank</h2>\n<p class=\"note\">";
  for (const char* name : phase_names) html += fmt::format(R"(<i class="{0}"></i>{0} )", name);
  html += "</p>\n";
  int shown = 0;
  for (std::size_t number = launches.size(); number > 0 && shown < max_shown; --number) {
    const LaunchRecord& launch = launches[number - 1];
    if (launch.phases.empty() || launch.last_step == launch.first_step) continue;
    html += fmt::format("<h3>Launch {}, {}</h3>\n{}", number, html_escaped(launch.mesh),
                        phase_bars(launch.phases));
    ++shown;
  }
  return html +
         "<p class=\"note\">The latest launches. Plan, pull, update and agree include waiting, so "
         "a slow rank is one with more in the other phases.</p>\n";
}

std::string table(Launches launches) {
  std::string html =
      "<h2>Launches</h2>\n<div class=\"wide\"><table>\n<tr><th></th><th>Started (UTC)</th>"
      "<th>Steps</th><th>Time</th><th>Mesh</th><th>Kernels</th><th>End</th></tr>\n";
  for (std::size_t index = 0; index < launches.size(); ++index) {
    const LaunchRecord& launch = launches[index];
    html += fmt::format(
        "<tr><td>{}</td><td>{}</td><td>{} to {}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td>"
        "</tr>\n",
        index + 1, date_text(launch.start_time), launch.first_step, launch.last_step,
        duration_text(launch.seconds), html_escaped(launch.mesh), html_escaped(launch.kernels),
        ending_text(launch, index + 1 == launches.size()));
  }
  return html + "</table></div>\n";
}

}  // namespace

std::string report_page(const std::filesystem::path& run, Launches launches) {
  std::string body = "<p>There are no metrics.</p>\n";
  if (!launches.empty()) {
    body = summary(launches) + over_steps(launches, {.title = "Loss"}, &LaunchRecord::Point::loss) +
           held_out_plot(launches) +
           over_steps(launches, {.title = "Words per second", .y_starts_at_zero = true},
                      &LaunchRecord::Point::words_per_second) +
           phases(launches) + table(launches);
  }
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<title>{0} - weft train</title>\n<style>{1}</style>\n</head>\n<body>\n<h1>{0}</h1>\n{2}"
      "</body>\n</html>\n",
      html_escaped(run.string()), style, body);
}

}  // namespace weft::app
