#include "weft/mesh/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/mesh/detail/axes.hpp"

namespace weft {

using detail::bad_input;

RankArray::RankArray(std::span<const RankArray> rows) {
  if (rows.empty()) bad_input("mesh: a list of ranks is empty; give each axis at least one");
  for (const RankArray& row : rows) {
    if (row.shape_ != rows.front().shape_) {
      bad_input("mesh: the array of ranks has rows of shapes ({}) and ({}); make them alike",
                detail::join_text(rows.front().shape_, ","), detail::join_text(row.shape_, ","));
    }
    ranks_.insert(ranks_.end(), row.ranks_.begin(), row.ranks_.end());
  }
  shape_ = rows.front().shape_;
  shape_.insert(shape_.begin(), static_cast<int>(rows.size()));
}

Layout::Layout(std::vector<Axis> axes, int count) {
  detail::fit_axes(axes, count, "the job");
  std::vector<int> ranks(static_cast<std::size_t>(count));
  std::iota(ranks.begin(), ranks.end(), 0);
  *this = of_ranks(std::move(axes), std::move(ranks));
}

Layout Layout::of_ranks(std::vector<Axis> axes, std::vector<int> ranks) {
  detail::fit_axes(axes, std::ssize(ranks), "the list");
  Layout layout;
  layout.axes_ = std::move(axes);
  layout.ranks_ = std::move(ranks);
  auto& positions = layout.positions_;
  for (const int rank : layout.ranks_)
    positions.emplace_back(rank, static_cast<int>(positions.size()));
  std::ranges::sort(positions);
  if (positions.front().first < 0)
    bad_input("mesh: rank {} is negative; use 0 or more", positions.front().first);
  const auto twin = std::ranges::adjacent_find(positions, {}, &std::pair<int, int>::first);
  if (twin != positions.end())
    bad_input("mesh: rank {} is given twice; give each one place", twin->first);
  return layout;
}

Layout Layout::of_array(const std::vector<std::string>& axes, const RankArray& logical,
                        std::vector<int> physical) {
  if (axes.size() != logical.shape_.size()) {
    bad_input("mesh: the array of ranks has {} axes, but there are {} names; give one for each",
              logical.shape_.size(), axes.size());
  }
  std::vector<Axis> sized;
  sized.reserve(axes.size());
  for (const std::string& name : axes) sized.push_back({name, logical.shape_[sized.size()]});
  Layout layout = of_ranks(std::move(sized), logical.ranks_);
  if (physical.empty()) return layout;

  const Layout hardware = of_ranks({{"physical", rest}}, physical);
  for (const std::vector<int>* ranks : {&layout.ranks_, &physical}) {
    for (const int rank : *ranks) {
      if (layout.contains(rank) && hardware.contains(rank)) continue;
      bad_input(
          "mesh: rank {} is in only one of the logical array and the physical list; give both the "
          "same ranks",
          rank);
    }
  }
  layout.physical_ = std::move(physical);
  return layout;
}

Layout Layout::by_node(std::vector<Axis> axes, std::span<const int> nodes) {
  detail::fit_axes(axes, std::ssize(nodes), "the job");
  std::map<int, std::size_t> numbers;  // nodes in the order of their first ranks
  std::vector<std::vector<int>> residents;
  for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
    const auto [node, is_new] = numbers.emplace(nodes[rank], residents.size());
    if (is_new) residents.emplace_back();
    residents[node->second].push_back(static_cast<int>(rank));
  }
  std::vector<int> ranks;
  for (const std::vector<int>& node : residents) {
    if (std::ssize(node) % axes.back().size != 0) {
      bad_input(
          "mesh: the last axis of {} cannot stay within nodes, since the node of rank {} has {} "
          "ranks; start a multiple of {} on each node, or make that axis smaller",
          detail::axes_text(axes), node.front(), node.size(), axes.back().size);
    }
    ranks.insert(ranks.end(), node.begin(), node.end());
  }
  return of_ranks(std::move(axes), std::move(ranks));
}

std::size_t Layout::index_of(std::string_view axis) const {
  for (std::size_t index = 0; index < axes_.size(); ++index) {
    if (axes_[index].name == axis) return index;
  }
  bad_input("mesh: there is no axis '{}' in {}; use one of those", axis, to_string());
}

bool Layout::contains(int rank) const {
  return std::ranges::binary_search(positions_, rank, {}, &std::pair<int, int>::first);
}

int Layout::position(int rank) const {
  const auto found = std::ranges::lower_bound(positions_, std::pair(rank, 0));
  if (found == positions_.end() || found->first != rank) {
    bad_input("mesh: rank {} is outside {}, and has no coordinates; ask `contains` first", rank,
              to_string());
  }
  return found->second;
}

int Layout::coordinate(int rank, std::string_view axis) const {
  const std::size_t index = index_of(axis);
  return position(rank) / stride(index) % axes_[index].size;
}

std::vector<int> Layout::coordinates(int rank) const {
  std::vector<int> coordinates(axes_.size());
  int remaining = position(rank);
  for (std::size_t index = axes_.size(); index-- > 0; remaining /= axes_[index].size) {
    coordinates[index] = remaining % axes_[index].size;
  }
  return coordinates;
}

int Layout::rank_at(const std::vector<int>& coordinates) const {
  bool is_inside = coordinates.size() == axes_.size();
  int at = 0;
  for (std::size_t index = 0; is_inside && index < axes_.size(); ++index) {
    is_inside = coordinates[index] >= 0 && coordinates[index] < axes_[index].size;
    if (is_inside) at = at * axes_[index].size + coordinates[index];
  }
  if (!is_inside) {
    bad_input("mesh: ({}) is not a place in {}; give one coordinate for each axis, from 0",
              detail::join_text(coordinates, ","), to_string());
  }
  return ranks_[static_cast<std::size_t>(at)];
}

std::vector<int> Layout::group(int rank, std::string_view axis) const {
  const std::size_t index = index_of(axis);
  return walk(position(rank) - coordinate(rank, axis) * stride(index), {&index, 1});
}

std::vector<std::vector<int>> Layout::groups(std::string_view axis) const {
  const std::size_t index = index_of(axis);
  const int step = stride(index);
  std::vector<std::vector<int>> groups;
  for (int at = 0; at < size(); ++at) {
    if (at / step % axes_[index].size == 0) groups.push_back(walk(at, {&index, 1}));
  }
  return groups;
}

Layout Layout::slice(int rank, const std::vector<std::string>& axes) const {
  const std::vector<std::size_t> indices = indices_of(axes);
  std::vector<Axis> kept;
  int first = position(rank);
  for (const std::size_t index : indices) {
    kept.push_back(axes_[index]);
    first -= coordinate(rank, axes_[index].name) * stride(index);
  }
  return of_ranks(std::move(kept), walk(first, indices));
}

Layout Layout::flatten(const std::vector<std::string>& axes, std::string name) const {
  const std::vector<std::size_t> merged = indices_of(axes);
  std::vector<Axis> result;
  std::vector<std::size_t> order;
  for (std::size_t index = 0; index < axes_.size(); ++index) {
    if (std::ranges::find(merged, index) != merged.end()) continue;
    result.push_back(axes_[index]);
    order.push_back(index);
  }
  const auto place = static_cast<std::ptrdiff_t>(merged.front());
  result.insert(result.begin() + place,
                {name.empty() ? detail::joined_name(axes) : std::move(name), rest});
  order.insert(order.begin() + place, merged.begin(), merged.end());
  Layout layout = of_ranks(std::move(result), walk(0, order));
  layout.physical_ = physical_.empty() ? ranks_ : physical_;
  return layout;
}

Layout Layout::unflatten(std::string_view axis, std::vector<Axis> parts) const {
  const std::size_t index = index_of(axis);
  detail::fit_axes(parts, axes_[index].size, fmt::format("axis '{}'", axis));
  Layout layout = *this;
  const auto place = layout.axes_.erase(layout.axes_.begin() + static_cast<std::ptrdiff_t>(index));
  layout.axes_.insert(place, parts.begin(), parts.end());
  detail::fit_axes(layout.axes_, size(), "the mesh");
  return layout;
}

Layout Layout::in_physical_order(std::string name) const {
  return of_ranks({{std::move(name), rest}}, physical_.empty() ? ranks_ : physical_);
}

std::string Layout::to_string() const {
  return detail::axes_text(axes_);
}

int Layout::stride(std::size_t index) const {
  int product = 1;
  for (std::size_t later = index + 1; later < axes_.size(); ++later) product *= axes_[later].size;
  return product;
}

std::vector<std::size_t> Layout::indices_of(const std::vector<std::string>& axes) const {
  std::vector<std::size_t> indices;
  indices.reserve(axes.size());
  for (const std::string& axis : axes) indices.push_back(index_of(axis));
  if (indices.empty() ||
      std::ranges::adjacent_find(indices, std::greater_equal()) != indices.end()) {
    bad_input("mesh: cannot take the axes ({}) of {}; name one or more, each once, in that order",
              detail::join_text(axes, ","), to_string());
  }
  return indices;
}

std::vector<int> Layout::walk(int first, std::span<const std::size_t> indices) const {
  std::vector<int> places{first};
  for (const std::size_t index : indices) {
    const int step = stride(index);
    std::vector<int> finer;
    finer.reserve(places.size() * static_cast<std::size_t>(axes_[index].size));
    for (const int place : places) {
      for (int at = 0; at < axes_[index].size; ++at) finer.push_back(place + at * step);
    }
    places = std::move(finer);
  }
  for (int& place : places) place = ranks_[static_cast<std::size_t>(place)];
  return places;
}

}  // namespace weft
