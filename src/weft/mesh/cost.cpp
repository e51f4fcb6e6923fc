#include "weft/mesh/cost.hpp"

#include <algorithm>
#include <cmath>

#include "weft/core/detail/fail.hpp"

namespace weft {

CostModel::CostModel(Layout layout, std::vector<Link> links)
    : layout_(std::move(layout)), links_(std::move(links)) {
  const std::vector<Axis>& axes = layout_.axes();
  if (links_.empty()) links_.resize(axes.size());
  if (links_.size() != axes.size()) {
    detail::bad_input("cost model: got {} links for {}; give one for each axis", links_.size(),
                      layout_.to_string());
  }
  for (const Axis& axis : axes) {
    const auto [alpha, beta] = link(axis.name);
    if (alpha >= 0 && beta >= 0 && std::isfinite(alpha + beta)) continue;
    detail::bad_input(
        "cost model: axis '{}' has alpha {} and beta {}; give finite times of 0 or more", axis.name,
        alpha, beta);
  }
}

double CostModel::all_gather(std::string_view axis, double bytes) const {
  return cost(axis, bytes) + 0.1;
}

double CostModel::all_reduce(std::string_view axis, double bytes) const {
  return cost(axis, 2 * bytes) + 0.01;
}

double CostModel::reduce_scatter(std::string_view axis, double bytes) const {
  return cost(axis, bytes) + 0.001;
}

// Each of n ranks sends (n - 1) / n^2 of the array, and the model charges that n / 2 times.
double CostModel::all_to_all(std::string_view axis, double bytes) const {
  return cost(axis, bytes / 2) + 0.001;
}

CostModel CostModel::flatten(const std::vector<std::string>& axes, std::string name) const {
  Layout flat = layout_.flatten(axes, std::move(name));
  Link slowest{0, 0};
  for (const std::string& axis : axes) {
    slowest = {std::max(slowest.alpha, link(axis).alpha), std::max(slowest.beta, link(axis).beta)};
  }
  std::vector<Link> links;
  for (const Axis& axis : flat.axes()) {
    links.push_back(links.size() == layout_.index_of(axes.front()) ? slowest : link(axis.name));
  }
  return CostModel(std::move(flat), std::move(links));
}

double CostModel::cost(std::string_view axis, double bytes) const {
  const double ranks = layout_.axes()[layout_.index_of(axis)].size;
  return link(axis).alpha + link(axis).beta * bytes * (ranks - 1) / ranks;
}

}  // namespace weft
