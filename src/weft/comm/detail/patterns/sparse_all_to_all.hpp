#pragma once

#include <map>

#include "weft/comm/communicator.hpp"
#include "weft/core/detail/encoding/codec.hpp"

namespace weft::detail {

/// At most one message for each peer: the rank that it goes to, or came from.
using PeerMessages = std::map<int, Encoder>;

/// An all-to-all in which no rank knows beforehand who sends to it, or how much. Collective.
PeerMessages sparse_all_to_all(const Communicator& ranks, const PeerMessages& outgoing);

}  // namespace weft::detail
