#include "weft/mesh/detail/grid.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "weft/comm/detail/group.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/mesh/detail/axes.hpp"

namespace weft::detail {
namespace {

[[noreturn]] void refuse(const std::vector<Axis>& shape, const std::string& reason) {
  bad_input(
      "mesh: the groups {} do not form a grid: {}; give groups that cross in one rank, each "
      "ordered by its coordinate",
      axes_text(shape), reason);
}

}  // namespace

// In a grid, taking the value of each axis's first rank in turn leads every rank to one corner. The
// ranks that reach a corner must then fill its grid, and its lines must be their groups.
Layout grid_of(const Communicator& parent, const std::vector<Communicator>& axes) {
  std::vector<Axis> shape;
  std::int64_t volume = 1;
  std::int64_t position = 0;
  parent.together([&] {
    for (const Communicator& axis : axes) {
      if (group_of(axis).job != group_of(parent).job) {
        bad_input("mesh: group '{}' is of another Runtime, and may have another back end; use one",
                  axis.name());
      }
      shape.push_back({axis.name(), axis.size()});
      volume *= axis.size();
      position = position * axis.size() + axis.rank();
      if (volume > parent.size())
        refuse(shape, fmt::format("they need over the {} ranks of group '{}'", parent.size(),
                                  parent.name()));
    }
    fit_axes(shape, volume, "the job");
  });
  parent.require_same("mesh", axes_text(shape));

  std::int64_t corner = parent.rank();
  std::vector<std::vector<std::int64_t>> lines;
  for (const Communicator& axis : axes) {
    corner = axis.all_gather(corner).front();
    lines.push_back(axis.all_gather(parent.rank()));
  }
  const std::vector<std::int64_t> corners = parent.all_gather(corner);
  const std::vector<std::int64_t> positions = parent.all_gather(position);

  std::optional<Layout> layout;
  parent.together([&] {
    std::vector<int> ranks(static_cast<std::size_t>(volume), -1);
    for (std::size_t rank = 0; rank < corners.size(); ++rank) {
      if (corners[rank] != corner) continue;
      const int rival =
          std::exchange(ranks[static_cast<std::size_t>(positions[rank])], static_cast<int>(rank));
      if (rival >= 0)
        refuse(shape, fmt::format("ranks {} and {} have the same coordinates", rival, rank));
    }
    if (const auto holes = std::ranges::count(ranks, -1); holes > 0) {
      refuse(shape,
             fmt::format("they join only {} of the {} ranks needed", volume - holes, volume));
    }
    layout = Layout::of_ranks(shape, std::move(ranks));
    for (std::size_t index = 0; index < axes.size(); ++index) {
      if (std::ranges::equal(layout->group(parent.rank(), shape[index].name), lines[index]))
        continue;
      refuse(shape, fmt::format("rank {}'s group '{}' is not a line of it", parent.rank(),
                                shape[index].name));
    }
  });
  return std::move(layout).value();
}

}  // namespace weft::detail
