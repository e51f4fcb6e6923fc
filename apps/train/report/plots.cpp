#include "train/report/plots.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace weft::app {
namespace {

constexpr double width = 900;
constexpr double left = 76;
constexpr double right = width - 60;
constexpr double top = 24;
constexpr double bottom = 224;

/// Maps values to pixels, and has round ticks.
struct Scale {
  double low;
  double high;
  double from;
  double to;

  [[nodiscard]] double operator()(double value) const {
    return from + (value - low) / (high - low) * (to - from);
  }

  [[nodiscard]] double tick_distance() const {
    const double rough = (high - low) / 7;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    if (rough > 5 * power) return 10 * power;
    return (rough > 2 * power ? 5 : 2) * power;
  }

  [[nodiscard]] std::vector<double> ticks() const {
    const double distance = tick_distance();
    std::vector<double> values;
    for (int index = 0; index < 10; ++index) {
      const double value = (std::ceil(low / distance - 1e-6) + index) * distance + 0.0;
      if (value <= high + distance * 1e-6) values.push_back(value);
    }
    return values;
  }
};

Scale vertical_scale(const LinePlot& plot) {
  double low = plot.y_starts_at_zero ? 0 : std::numeric_limits<double>::max();
  double high = 0;
  for (const auto& line : plot.lines) {
    for (const LinePlot::Point& point : line) {
      low = std::min(low, point.y);
      high = std::max(high, point.y);
    }
  }
  if (low >= high) return {0, std::max(2 * high, 1.0), bottom, top};
  const double distance = Scale{low, high, 0, 1}.tick_distance();
  return {std::floor(low / distance) * distance, std::ceil(high / distance) * distance, bottom,
          top};
}

std::string short_number(double value) {
  if (value >= 1e9) return fmt::format("{:.4g}G", value / 1e9);
  if (value >= 1e6) return fmt::format("{:.4g}M", value / 1e6);
  return value >= 1e4 ? fmt::format("{:.4g}k", value / 1e3) : fmt::format("{:.5g}", value);
}

std::string text_at(double x, double y, const char* anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     html_escaped(text));
}

std::string drawing(double height, std::string_view title, const std::string& contents) {
  return fmt::format("<svg viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"{}\">{}</svg>\n", width,
                     height, html_escaped(title), contents);
}

std::string axes(const Scale& x, const Scale& y) {
  std::string svg;
  for (const double tick : y.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", left, y(tick), right) +
           text_at(left - 8, y(tick) + 4, "end", short_number(tick));
  }
  for (const double tick : x.ticks()) {
    if (tick == std::floor(tick))
      svg += text_at(x(tick), bottom + 18, "middle", short_number(tick));
  }
  return svg + text_at((left + right) / 2, bottom + 36, "middle", "step");
}

/// With one point for each pixel: the mean of those that fall on it.
std::string curve(std::span<const LinePlot::Point> points, const Scale& x, const Scale& y) {
  std::string path;
  for (std::size_t first = 0, end = 0; first < points.size(); first = end) {
    double sum = 0;
    for (; end < points.size() && (end == first || x(points[end].x) < x(points[first].x) + 1);
         ++end)
      sum += points[end].y;
    path += fmt::format("{}{:.1f} {:.1f}", first == 0 ? 'M' : 'L', x(points[first].x),
                        y(sum / static_cast<double>(end - first)));
  }
  return path.empty() ? "" : fmt::format(R"(<path class="curve" d="{}h0"/>)", path);
}

double total_of(const PhaseSeconds& seconds) {
  return std::accumulate(seconds.begin(), seconds.end(), 0.0);
}

PhaseSeconds mean_of(std::span<const PhaseSeconds> ranks) {
  PhaseSeconds mean{};
  for (const PhaseSeconds& rank : ranks) {
    for (std::size_t phase = 0; phase < mean.size(); ++phase)
      mean.at(phase) += rank.at(phase) / static_cast<double>(ranks.size());
  }
  return mean;
}

std::string stacked_bar(const PhaseSeconds& seconds, double y, const Scale& x) {
  std::string svg;
  double before = 0;
  for (std::size_t phase = 0; phase < seconds.size(); before += seconds.at(phase++)) {
    if (seconds.at(phase) <= 0) continue;
    const double length = x(seconds.at(phase)) - x(0);
    const double percent = 100 * seconds.at(phase) / total_of(seconds);
    svg += fmt::format(R"(<rect class="{0}" x="{1:.1f}" y="{2}" width="{3:.1f}" height="18">)"
                       R"(<title>{0}: {4:.3f} s, {5:.0f}%</title></rect>)",
                       phase_names.at(phase), x(before), y, length, seconds.at(phase), percent);
    if (length < 34) continue;
    svg += fmt::format(R"(<text class="share" x="{:.1f}" y="{}">{:.0f}%</text>)",
                       x(before) + length / 2, y + 13, percent);
  }
  return svg + text_at(x(before) + 6, y + 13, "start", fmt::format("{:.1f} s", before));
}

}  // namespace

std::string html_escaped(std::string_view text) {
  std::string escaped;
  for (const char byte : text) {
    const bool is_special = std::string_view("&<>\"'").find(byte) != std::string_view::npos;
    escaped += is_special ? fmt::format("&#{};", int{byte}) : std::string(1, byte);
  }
  return escaped;
}

std::string line_plot(const LinePlot& plot) {
  const Scale x{0, std::max(plot.last_x, 1.0), left, right};
  const Scale y = vertical_scale(plot);
  std::string svg = axes(x, y);
  double free_from = 0;  // labels must not run into one another
  for (const LinePlot::Mark& mark : plot.marks) {
    svg += fmt::format(R"(<path class="restart" d="M{:.1f} {}V{}"><title>{}</title></path>)",
                       x(mark.x), top - 4, bottom, html_escaped(mark.details));
    if (x(mark.x) < free_from) continue;
    svg += text_at(x(mark.x), top - 10, "middle", mark.label);
    free_from = x(mark.x) + 7 * static_cast<double>(mark.label.size());
  }
  for (const auto& line : plot.lines) svg += curve(line, x, y);
  return drawing(bottom + 44, plot.title, svg);
}

std::string phase_bars(std::span<const PhaseSeconds> ranks) {
  constexpr std::size_t max_bars = 32;
  const std::size_t group = (ranks.size() + max_bars - 1) / max_bars;
  double longest = 1e-3;
  for (const PhaseSeconds& rank : ranks) longest = std::max(longest, total_of(rank));
  std::string svg;
  double y = 0;
  for (std::size_t first = 0; first < ranks.size(); first += group, y += 22) {
    const std::size_t count = std::min(group, ranks.size() - first);
    svg += text_at(left - 8, y + 13, "end",
                   count == 1 ? fmt::format("rank {}", first)
                              : fmt::format("{}-{}", first, first + count - 1)) +
           stacked_bar(mean_of(ranks.subspan(first, count)), y, {0, longest, left, right - 10});
  }
  return drawing(y, "Time by phase and rank", svg);
}

}  // namespace weft::app
