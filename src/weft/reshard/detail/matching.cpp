#include "weft/reshard/detail/matching.hpp"

#include <algorithm>

namespace weft::detail {

TargetSharding::TargetSharding(std::vector<Descriptor> items, bool shares)
    : wanted_(distinct_boxes(std::move(items), shares)), tree_(wanted_.boxes) {}

TargetSharding::DistinctBoxes TargetSharding::distinct_boxes(std::vector<Descriptor> items,
                                                             bool shares) {
  const auto group_for = [&](const Descriptor& item) {
    if (item.is_streamed) return 2 * item.rank + 1;
    return shares ? -1 : 2 * item.rank;
  };
  std::ranges::stable_sort(items, [&](const Descriptor& left, const Descriptor& right) {
    return group_for(left) != group_for(right) ? group_for(left) < group_for(right)
                                               : left.box < right.box;
  });
  DistinctBoxes wanted;
  for (const Descriptor& item : items) {
    if (wanted.boxes.empty() || wanted.boxes.back() != item.box ||
        wanted.groups.back() != group_for(item)) {
      wanted.boxes.push_back(item.box);
      wanted.groups.push_back(group_for(item));
      wanted.receivers.emplace_back();
    }
    wanted.receivers.back().push_back({item.rank, item.item});
  }
  return wanted;
}

void TargetSharding::match(const Region& piece,
                           const std::function<void(std::span<Overlap>)>& visit) const {
  std::vector<std::size_t> found;
  tree_.find(piece, found);
  std::ranges::sort(found);
  std::vector<Overlap> overlaps;
  for (std::size_t at = 0; at < found.size(); ++at) {
    const std::size_t box = found[at];
    overlaps.push_back({intersect(piece, wanted_.boxes[box]).value(), wanted_.receivers[box]});
    if (at + 1 < found.size() && wanted_.groups[found[at + 1]] == wanted_.groups[box]) continue;
    visit(overlaps);
    overlaps.clear();
  }
}

}  // namespace weft::detail
