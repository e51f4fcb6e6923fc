#include "weft/mesh/mesh.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "weft/comm/detail/group.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/mesh/detail/axes.hpp"
#include "weft/mesh/detail/grid.hpp"

namespace weft {
namespace {

template <class Make>
Layout made_by_all(const Communicator& ranks, Make make) {
  std::optional<Layout> layout;
  ranks.together([&] { layout = make(); });
  return std::move(layout).value();
}

std::string fingerprint(const Layout& layout) {
  constexpr int most_listed = 16;
  const std::vector<int>& ranks = layout.ranks();
  if (layout.size() <= most_listed)
    return fmt::format("{} of ranks {}", layout.to_string(), detail::join_text(ranks, ","));
  return fmt::format("{} of ranks with checksum {}", layout.to_string(),
                     detail::checksum(std::as_bytes(std::span(ranks))));
}

Layout layout_for(const Communicator& parent, const std::vector<Axis>& axes,
                  const MeshOptions& options) {
  const std::vector<std::int64_t> gathered = parent.all_gather(detail::group_of(parent).job->node);
  const std::vector<int> nodes(gathered.begin(), gathered.end());
  return made_by_all(parent, [&] {
    return options.by_node ? Layout::by_node(axes, nodes) : Layout(axes, parent.size());
  });
}

void check_settings(const Communicator& parent, const Layout& layout) {
  std::vector<std::string> names;
  for (const Axis& axis : layout.axes()) names.push_back(axis.name);
  parent.together([&] { detail::group_of(parent).job->tuning.check_groups(names); });
}

/// Agrees on a Layout that comes from a mesh's own, among its members.
template <class Make>
Layout derived_layout(const Mesh& mesh, Make make) {
  if (!mesh.is_member()) return make();
  Layout layout = made_by_all(mesh.all(), make);
  mesh.all().require_same("mesh", layout.to_string());
  return layout;
}

}  // namespace

Mesh::Mesh(const Communicator& parent, const std::vector<Axis>& axes, const MeshOptions& options)
    : Mesh(of_layout(parent, layout_for(parent, axes, options))) {}

Mesh Mesh::of_layout(const Communicator& parent, const Layout& layout) {
  parent.require_same("mesh", fingerprint(layout));
  if (const int highest = std::ranges::max(layout.ranks()); highest >= parent.size()) {
    detail::bad_input(
        "mesh: {} has a rank {}, but group '{}' has ranks 0 to {}; change the mesh or the number "
        "of ranks",
        layout.to_string(), highest, parent.name(), parent.size() - 1);
  }
  check_settings(parent, layout);
  std::vector<int> standing(static_cast<std::size_t>(parent.size()));
  std::iota(standing.begin(), standing.end(), 0);
  Mesh mesh(layout, parent.rank());
  mesh.make_groups(parent, standing, "mesh", nullptr);
  if (!mesh.is_member()) detail::group_of(parent).job->is_outside_a_mesh = true;
  detail::group_of(parent).job->tuning.mention_unused();
  return mesh;
}

Mesh Mesh::of_groups(const Communicator& parent, const std::vector<Communicator>& axes) {
  Mesh mesh(detail::grid_of(parent, axes), parent.rank());
  const Layout& layout = mesh.layout_;
  check_settings(parent, layout);
  mesh.is_made_of_groups_ = true;
  mesh.groups_ = axes;
  if (axes.size() == 1) {
    mesh.all_ = axes.front();
  } else if (parent.any(layout.size() != parent.size() ||
                        layout.position(parent.rank()) != parent.rank())) {
    mesh.all_ = parent.split(layout.ranks().front(), layout.position(parent.rank()), "mesh");
  } else {
    mesh.all_ = parent;
  }
  detail::group_of(parent).job->tuning.mention_unused();
  return mesh;
}

const Communicator& Mesh::all() const& {
  if (!all_) {
    detail::bad_input("mesh: rank {} is outside {}, and has no groups; ask `is_member` first",
                      parent_rank_, layout_.to_string());
  }
  return *all_;
}

const Communicator& Mesh::operator[](std::string_view axis) const& {
  (void)all();
  return groups_[layout_.index_of(axis)];
}

Mesh Mesh::slice(const std::vector<std::string>& axes) const {
  const int through = is_member() ? parent_rank_ : layout_.ranks().front();
  return derive(derived_layout(*this, [&] { return layout_.slice(through, axes); }),
                detail::joined_name(axes));
}

Mesh Mesh::flatten(const std::vector<std::string>& axes, const std::string& name) const {
  return derive(derived_layout(*this, [&] { return layout_.flatten(axes, name); }), "mesh");
}

Mesh Mesh::unflatten(std::string_view axis, const std::vector<Axis>& parts) const {
  return derive(derived_layout(*this, [&] { return layout_.unflatten(axis, parts); }), "mesh");
}

Mesh Mesh::derive(Layout layout, const std::string& name) const {
  Mesh mesh(std::move(layout), parent_rank_);
  mesh.is_made_of_groups_ = is_made_of_groups_;
  if (all_) mesh.make_groups(*all_, layout_.ranks(), name, this);
  return mesh;
}

// Each choice below comes out the same on all of `ranks`, so they all make the same splits.
void Mesh::make_groups(const Communicator& ranks, const std::vector<int>& standing,
                       const std::string& name, const Mesh* source) {
  const bool is_inside = layout_.contains(parent_rank_);
  const auto split = [&](const std::vector<int>& members, const std::string& group) {
    const auto place = std::ranges::find(members, parent_rank_) - members.begin();
    return detail::split_some(ranks, is_inside ? members.front() : -1, static_cast<int>(place),
                              group);
  };
  for (const Axis& axis : layout_.axes()) {
    const std::vector<int> members =
        is_inside ? layout_.group(parent_rank_, axis.name) : std::vector<int>();
    // An axis that is merged or cut may hand its name to a new one, but then not with its size.
    if (source != nullptr && std::ranges::count(source->layout_.axes(), axis) != 0 &&
        source->layout_.group(parent_rank_, axis.name) == members) {
      groups_.push_back((*source)[axis.name]);
    } else if (auto group = split(members, axis.name)) {
      groups_.push_back(std::move(*group));
    }
  }
  const bool is_line = layout_.axes().size() == 1;
  if (layout_.ranks() == standing && (source == nullptr || !is_line)) {
    all_ = ranks;
  } else if (!is_line) {
    all_ = split(layout_.ranks(), name);
  } else if (is_inside) {
    all_ = groups_.front();
  }
}

}  // namespace weft
