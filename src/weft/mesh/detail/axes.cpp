#include "weft/mesh/detail/axes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/core/detail/text/spelling.hpp"

namespace weft {
namespace {

using detail::bad_input;
using detail::without_blanks;

Axis parse_axis(std::string_view item, std::string_view shape) {
  const std::size_t equals = item.find('=');
  Axis axis{std::string(without_blanks(item.substr(0, equals)))};
  if (equals == std::string_view::npos) return axis;
  const std::string_view size = without_blanks(item.substr(equals + 1));
  if (detail::lower_case(size) == "rest") return axis;
  const auto [end, error] = std::from_chars(size.data(), size.data() + size.size(), axis.size);
  if (error != std::errc() || end != size.data() + size.size()) {
    bad_input("mesh: cannot read the size '{}' in '{}'; write a shape such as dp=2,ep=rest", size,
              shape);
  }
  return axis;
}

void check_axes(const std::vector<Axis>& axes) {
  if (axes.empty() || axes.size() > detail::max_mesh_axes) {
    bad_input("mesh: there are {} axes; give 1 to {}", axes.size(), detail::max_mesh_axes);
  }
  std::set<std::string_view> names;
  for (const Axis& axis : axes) {
    const auto is_name_part = [](unsigned char byte) {
      return std::isalnum(byte) != 0 || byte == '_';
    };
    if (axis.name.empty() || std::isdigit(static_cast<unsigned char>(axis.name.front())) != 0 ||
        !std::ranges::all_of(axis.name, is_name_part)) {
      bad_input("mesh: '{}' is not an axis name; write a shape such as dp=2,ep=rest", axis.name);
    }
    if (!names.insert(axis.name).second) {
      bad_input("mesh: axis '{}' is given twice; give each axis its own name", axis.name);
    }
    if (axis.size < 1 && axis.size != rest) {
      bad_input("mesh: axis '{}' has size {}; use 1 or more", axis.name, axis.size);
    }
  }
}

}  // namespace

std::vector<Axis> parse_axes(std::string_view text) {
  std::vector<Axis> axes;
  for (const std::string_view item : detail::split_at(text, ','))
    axes.push_back(parse_axis(item, text));
  return axes;
}

void detail::fit_axes(std::vector<Axis>& axes, std::int64_t ranks, const std::string& holder) {
  check_axes(axes);
  if (ranks < 1 || ranks > max_mesh_ranks) {
    bad_input("mesh: {} ranks cannot form a mesh; use 1 to {}", ranks, max_mesh_ranks);
  }
  Axis* open = nullptr;
  std::int64_t fixed = 1;
  for (Axis& axis : axes) {
    if (axis.size != rest) {
      fixed *= axis.size;
      if (fixed > max_mesh_ranks)
        bad_input("mesh: {} is larger than any job; use smaller sizes", axes_text(axes));
    } else if (std::exchange(open, &axis) != nullptr) {
      bad_input("mesh: {} leaves more than one size open; give all sizes but one", axes_text(axes));
    }
  }
  if (open != nullptr ? ranks % fixed != 0 : ranks != fixed) {
    bad_input("mesh: {} needs {}{} {}, but {} has {}; change the mesh or the number of ranks",
              axes_text(axes), open != nullptr ? "a multiple of " : "", fixed,
              fixed == 1 ? "rank" : "ranks", holder, ranks);
  }
  if (open != nullptr) open->size = static_cast<int>(ranks / fixed);
}

std::string detail::axes_text(const std::vector<Axis>& axes) {
  std::string text;
  for (const Axis& axis : axes) {
    if (!text.empty()) text += ',';
    text += fmt::format("{}={}", axis.name, axis.size == rest ? "rest" : std::to_string(axis.size));
  }
  return text;
}

std::string detail::joined_name(const std::vector<std::string>& axes) {
  return detail::join_text(axes, "_");
}

}  // namespace weft
