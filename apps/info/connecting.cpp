#include "info/connecting.hpp"

#include "weft/comm/collectives.hpp"

namespace weft::app {

void connect_groups(const Communicator& world, const std::optional<Mesh>& mesh) {
  barrier(Space(), world);
  if (!mesh) return;
  for (const Axis& axis : mesh->layout().axes()) barrier(Space(), (*mesh)[axis.name]);
}

}  // namespace weft::app
