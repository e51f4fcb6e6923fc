#pragma once

#include <map>

#include "weft/comm/communicator.hpp"
#include "weft/core/detail/encoding/codec.hpp"

namespace weft::detail {

/// By the rank that it goes to, or came from.
using Mail = std::map<int, Encoder>;

/// Collective.
Mail deliver(const Communicator& ranks, const Mail& outgoing);

}  // namespace weft::detail
