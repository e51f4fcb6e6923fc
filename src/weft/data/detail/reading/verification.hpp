#pragma once

#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/data/detail/reading/catalogue.hpp"

namespace weft::detail {

/// The work of `Tokens::verify`. Collective.
std::int64_t verify_catalogue(Heartbeat& heartbeat, const Catalogue& catalogue);

}  // namespace weft::detail
