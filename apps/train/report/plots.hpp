#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "train/report/phases.hpp"

// Inline SVG, coloured by the classes of the report's style sheet.
namespace weft::app {

/// Safe as text, or as a quoted attribute.
std::string html_escaped(std::string_view text);

struct LinePlot {
  struct Point {
    double x;
    double y;
  };
  struct Mark {
    double x;
    std::string label;
    std::string details;  ///< Shown under the pointer.
  };

  std::string title;
  double last_x = 1;  ///< The axis starts at 0.
  bool y_starts_at_zero = false;
  std::vector<std::vector<Point>> lines = {};
  std::vector<Mark> marks = {};
};

std::string line_plot(const LinePlot& plot);

/// A stacked bar for each rank. Many ranks share a bar, which shows their mean.
std::string phase_bars(std::span<const PhaseSeconds> ranks);

}  // namespace weft::app
