#pragma once

#include <optional>

#include "weft/mesh/mesh.hpp"

namespace weft::app {

/// Uses `world` and each axis once, since a back end may connect a group only then. Collective.
void connect_groups(const Communicator& world, const std::optional<Mesh>& mesh);

}  // namespace weft::app
