#pragma once

#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/mesh/layout.hpp"

namespace weft::detail {

/// The Layout, in the ranks of `parent`, whose lines through this rank are `axes`. Collective over
/// `parent`; throws on all of it unless every rank's groups are the lines of a grid.
Layout grid_of(const Communicator& parent, const std::vector<Communicator>& axes);

}  // namespace weft::detail
