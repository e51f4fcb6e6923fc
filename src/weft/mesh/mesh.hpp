#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/comm/runtime.hpp"
#include "weft/mesh/layout.hpp"

namespace weft {

struct MeshOptions {
  /// Whether to place ranks as `Layout::by_node` does, and not in their own order.
  bool by_node = false;
};

/// Ranks on a grid with named axes, and this rank's group along each axis. The Layout's ranks are
/// those of the parent: the job, or the group that the mesh was made from. Calls are local unless
/// they say otherwise. Destroying a mesh lets go of its groups, as Communicator says.
class Mesh {
 public:
  /// A mesh of all the parent's ranks. Collective over them, and all give the same arguments.
  Mesh(const Communicator& parent, const std::vector<Axis>& axes, const MeshOptions& options = {});
  Mesh(const Runtime& runtime, const std::vector<Axis>& axes, const MeshOptions& options = {})
      : Mesh(runtime.world(), axes, options) {}

  /// The same for any Layout. Ranks that it leaves out call this too, and are not members.
  static Mesh of_layout(const Communicator& parent, const Layout& layout);

  /// A mesh whose axes are groups that exist, such as those of `from_mpi`, under their names.
  /// Collective over `parent`, and an Error on all of it unless the groups form a grid. They may
  /// form several, as when each rank gives only its row; every rank is in one.
  static Mesh of_groups(const Communicator& parent, const std::vector<Communicator>& axes);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] bool is_made_of_groups() const { return is_made_of_groups_; }

  /// A rank outside the mesh has its Layout, but no coordinates and no groups.
  [[nodiscard]] bool is_member() const { return all_.has_value(); }

  [[nodiscard]] std::vector<int> coordinates() const { return layout_.coordinates(parent_rank_); }

  /// Every rank of the mesh, numbered in row-major order.
  [[nodiscard]] const Communicator& all() const&;
  [[nodiscard]] Communicator all() const&& { return all(); }

  /// The ranks that differ from this one only on `axis`. A rank's number there is its coordinate.
  [[nodiscard]] const Communicator& operator[](std::string_view axis) const&;
  [[nodiscard]] Communicator operator[](std::string_view axis) const&& { return (*this)[axis]; }

  // As the Layout's calls of the same names. They are collective over the members, and local on
  // other ranks. Axes that stay keep their groups.
  [[nodiscard]] Mesh slice(const std::vector<std::string>& axes) const;
  [[nodiscard]] Mesh flatten(const std::vector<std::string>& axes,
                             const std::string& name = "") const;
  [[nodiscard]] Mesh unflatten(std::string_view axis, const std::vector<Axis>& parts) const;

 private:
  Mesh(Layout layout, int parent_rank) : layout_(std::move(layout)), parent_rank_(parent_rank) {}

  /// Makes the groups of `layout_`, but for those that `source` has, out of `ranks`. `standing` is
  /// the parent's rank of each of those.
  void make_groups(const Communicator& ranks, const std::vector<int>& standing,
                   const std::string& name, const Mesh* source);

  [[nodiscard]] Mesh derive(Layout layout, const std::string& name) const;

  Layout layout_;
  int parent_rank_;
  bool is_made_of_groups_ = false;
  std::optional<Communicator> all_;
  std::vector<Communicator> groups_;
};

}  // namespace weft
