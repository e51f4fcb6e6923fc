#pragma once

#include <span>

#include "weft/comm/detail/nccl/channel.hpp"

namespace weft::detail {

/// Does a batch's calls on one channel of a single rank, as copies on `stream`. Throws if its sends
/// and receives do not pair up.
void copy_to_self(std::span<const ChannelCall> calls, cudaStream_t stream);

/// Copies what this rank of the channel sends itself in a collective whose arrays have a part for
/// each.
void copy_own_part(const ChannelCall& call, cudaStream_t stream);

}  // namespace weft::detail
