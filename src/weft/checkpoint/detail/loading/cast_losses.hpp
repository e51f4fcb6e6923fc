#pragma once

#include <string>

#include "weft/checkpoint/detail/loading/unpacker.hpp"
#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// Warns, from rank 0, of the values of `source` that the ranks' casts have lost. Collective.
void warn_of_cast_losses(const Communicator& ranks, const std::string& source,
                         const LossesByKey& own);

}  // namespace weft::detail
