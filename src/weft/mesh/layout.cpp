#include "weft/mesh/layout.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <climits>
#include <cstdint>
#include <set>
#include <utility>

#include "weft/core/detail/fail.hpp"

namespace weft {
namespace {

using detail::bad_input;

std::string_view without_blanks(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

Axis parse_axis(std::string_view item, std::string_view shape) {
  const std::size_t equals = item.find('=');
  Axis axis{std::string(without_blanks(item.substr(0, equals)))};
  if (equals == std::string_view::npos) return axis;
  const std::string_view size = without_blanks(item.substr(equals + 1));
  if (size == "rest") return axis;
  const auto [end, error] = std::from_chars(size.data(), size.data() + size.size(), axis.size);
  if (error != std::errc() || end != size.data() + size.size()) {
    bad_input("mesh: cannot read the size '{}' in '{}'; write a shape such as dp=2,ep=rest", size,
              shape);
  }
  return axis;
}

void check_axes(const std::vector<Axis>& axes) {
  if (axes.empty()) bad_input("mesh: there are no axes; give at least one");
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
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    axes.push_back(parse_axis(text.substr(start, end - start), text));
    start = end + 1;
  }
  return axes;
}

Layout::Layout(std::vector<Axis> axes, int ranks) : axes_(std::move(axes)), size_(ranks) {
  check_axes(axes_);
  if (ranks < 1) bad_input("mesh: {} ranks cannot form a mesh; use 1 or more", ranks);
  Axis* open = nullptr;
  std::int64_t fixed = 1;
  for (Axis& axis : axes_) {
    if (axis.size != rest) {
      fixed *= axis.size;
      if (fixed > INT_MAX)
        bad_input("mesh: {} is larger than any job; use smaller sizes", to_string());
    } else if (std::exchange(open, &axis) != nullptr) {
      bad_input("mesh: {} leaves more than one size open; give all sizes but one", to_string());
    }
  }
  if (open != nullptr ? ranks % fixed != 0 : ranks != fixed) {
    bad_input("mesh: {} needs {}{} {}, but the job has {}; change the mesh or the number of ranks",
              to_string(), open != nullptr ? "a multiple of " : "", fixed,
              fixed == 1 ? "rank" : "ranks", ranks);
  }
  if (open != nullptr) open->size = static_cast<int>(ranks / fixed);
}

std::size_t Layout::index_of(std::string_view axis) const {
  for (std::size_t index = 0; index < axes_.size(); ++index) {
    if (axes_[index].name == axis) return index;
  }
  bad_input("mesh: there is no axis '{}' in {}; use one of those", axis, to_string());
}

int Layout::coordinate(int rank, std::string_view axis) const {
  if (rank < 0 || rank >= size_) {
    bad_input("mesh: rank {} is not in {}, whose ranks are 0 to {}", rank, to_string(), size_ - 1);
  }
  const std::size_t index = index_of(axis);
  return rank / stride(index) % axes_[index].size;
}

std::vector<int> Layout::group(int rank, std::string_view axis) const {
  const std::size_t index = index_of(axis);
  const int step = stride(index);
  const int first = rank - coordinate(rank, axis) * step;
  std::vector<int> ranks;
  ranks.reserve(static_cast<std::size_t>(axes_[index].size));
  for (int at = 0; at < axes_[index].size; ++at) ranks.push_back(first + at * step);
  return ranks;
}

std::string Layout::to_string() const {
  std::string text;
  for (const Axis& axis : axes_) {
    if (!text.empty()) text += ',';
    text += fmt::format("{}={}", axis.name, axis.size == rest ? "rest" : std::to_string(axis.size));
  }
  return text;
}

int Layout::stride(std::size_t index) const {
  int product = 1;
  for (std::size_t later = index + 1; later < axes_.size(); ++later) product *= axes_[later].size;
  return product;
}

}  // namespace weft
