#pragma once

#include <string_view>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/comm/runtime.hpp"
#include "weft/mesh/layout.hpp"

namespace weft {

/// The ranks of a job on a grid with named axes, and this rank's group along each axis.
class Mesh {
 public:
  /// Collective over `ranks`, which all give the same axes.
  Mesh(const Communicator& ranks, const std::vector<Axis>& axes);
  Mesh(const Runtime& runtime, const std::vector<Axis>& axes) : Mesh(runtime.world(), axes) {}

  [[nodiscard]] const Layout& layout() const { return layout_; }

  /// Every rank of the mesh.
  [[nodiscard]] const Communicator& all() const { return all_; }

  /// The ranks that differ from this one only on `axis`. A rank's number there is its coordinate.
  [[nodiscard]] const Communicator& operator[](std::string_view axis) const {
    return groups_[layout_.index_of(axis)];
  }

 private:
  Communicator all_;
  Layout layout_;
  std::vector<Communicator> groups_;
};

}  // namespace weft
