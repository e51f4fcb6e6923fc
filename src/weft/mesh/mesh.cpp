#include "weft/mesh/mesh.hpp"

#include <optional>

namespace weft {
namespace {

Layout agreed_layout(const Communicator& ranks, const std::vector<Axis>& axes) {
  std::optional<Layout> layout;
  ranks.together([&] { layout.emplace(axes, ranks.size()); });
  ranks.require_same("mesh", layout->to_string());
  return *layout;
}

}  // namespace

Mesh::Mesh(const Communicator& ranks, const std::vector<Axis>& axes)
    : all_(ranks), layout_(agreed_layout(ranks, axes)) {
  const int rank = ranks.rank();
  for (const Axis& axis : layout_.axes()) {
    groups_.push_back(ranks.split(layout_.group(rank, axis.name).front(),
                                  layout_.coordinate(rank, axis.name), axis.name));
  }
}

}  // namespace weft
