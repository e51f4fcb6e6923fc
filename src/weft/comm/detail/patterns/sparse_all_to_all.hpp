#pragma once

#include <functional>
#include <map>

#include "weft/comm/communicator.hpp"
#include "weft/core/detail/encoding/codec.hpp"

namespace weft::detail {

/// At most one message for each peer: the rank that it goes to, or came from.
using PeerMessages = std::map<int, Encoder>;

/// An all-to-all in which no rank knows beforehand who sends to it, or how much. Collective.
PeerMessages sparse_all_to_all(const Communicator& ranks, const PeerMessages& outgoing);

using SendBatch = std::function<void(const PeerMessages&)>;

/// The same for ranks that have more to send than they should hold. `produce` sends any number of
/// batches, and may not communicate otherwise. What one peer sends arrives end to end. If `produce`
/// throws, all ranks do. Collective.
PeerMessages sparse_all_to_all_in_batches(const Communicator& ranks,
                                          const std::function<void(const SendBatch&)>& produce);

}  // namespace weft::detail
