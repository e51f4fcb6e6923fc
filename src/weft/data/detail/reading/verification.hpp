#pragma once

#include "weft/comm/detail/patterns/crew.hpp"
#include "weft/data/detail/reading/catalogue.hpp"

namespace weft::detail {

/// The work of `Tokens::verify`. Collective.
std::int64_t verify_catalogue(Crew& crew, const Catalogue& catalogue);

}  // namespace weft::detail
