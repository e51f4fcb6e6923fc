#include "weft/reshard/detail/box_tree.hpp"

#include <numeric>

namespace weft::detail {
namespace {

constexpr std::size_t leaf_size = 4;

bool meet(const Region& left, const Region& right) {
  for (std::size_t axis = 0; axis < left.shape.size(); ++axis) {
    if (std::max(left.offset[axis], right.offset[axis]) >=
        std::min(left.offset[axis] + left.shape[axis], right.offset[axis] + right.shape[axis]))
      return false;
  }
  return true;
}

}  // namespace

BoxTree::BoxTree(std::span<const Region> boxes) : boxes_(boxes), order_(boxes.size()) {
  std::iota(order_.begin(), order_.end(), 0);
  build(0, order_);
}

void BoxTree::find(const Region& query, std::vector<std::size_t>& found) const {
  found.clear();
  search(0, order_, query, found);
}

// It cuts the axis along which the most boxes of the mean size would fit.
void BoxTree::build(std::size_t node, std::span<std::size_t> members) {
  if (members.size() <= leaf_size || boxes_.front().shape.size() == 0) return;
  Region bounds = boxes_[members.front()];
  std::size_t cut = 0;
  double most_abreast = 0;
  for (std::size_t axis = 0; axis < bounds.shape.size(); ++axis) {
    std::int64_t end = 0;
    double total = 1;
    for (const std::size_t member : members) {
      const Region& box = boxes_[member];
      bounds.offset[axis] = std::min(bounds.offset[axis], box.offset[axis]);
      end = std::max(end, box.offset[axis] + box.shape[axis]);
      total += static_cast<double>(box.shape[axis]);
    }
    bounds.shape[axis] = end - bounds.offset[axis];
    const double abreast = static_cast<double>(bounds.shape[axis]) / total;
    if (abreast > most_abreast) cut = axis;
    most_abreast = std::max(most_abreast, abreast);
  }
  bounds_.resize(std::max(bounds_.size(), node + 1));
  bounds_[node] = bounds;
  const std::span lower = members.first(members.size() / 2);
  std::ranges::nth_element(members, lower.end(), {},
                           [&](std::size_t member) { return boxes_[member].offset[cut]; });
  build(2 * node + 1, lower);
  build(2 * node + 2, members.subspan(lower.size()));
}

void BoxTree::search(std::size_t node, std::span<const std::size_t> members, const Region& query,
                     std::vector<std::size_t>& found) const {
  if (members.size() <= leaf_size || bounds_.empty()) {
    for (const std::size_t member : members) {
      if (meet(boxes_[member], query)) found.push_back(member);
    }
  } else if (meet(bounds_[node], query)) {
    search(2 * node + 1, members.first(members.size() / 2), query, found);
    search(2 * node + 2, members.subspan(members.size() / 2), query, found);
  }
}

}  // namespace weft::detail
