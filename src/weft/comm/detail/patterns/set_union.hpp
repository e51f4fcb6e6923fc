#pragma once

#include <set>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// What any rank has, on all of them. Collective.
std::vector<std::string> union_of(const Communicator& ranks, const std::set<std::string>& own);

}  // namespace weft::detail
