#pragma once

#include <memory>

#include "weft/comm/detail/calls/transport.hpp"

// The checking mode: ranks compare what they are about to do.
namespace weft::detail {

/// A call on host values, or one of the two forms of a call on Views.
enum class Form { on_host, blocking, started };

/// Throws on all ranks if the call is not valid on one of them, or if they disagree on it.
/// Collective, and of one shape whatever the call, so that it matches when the calls do not.
void compare_across_ranks(const Communicator& comm, const Call& call, Form form);

/// The same for a send or a receive: a description travels ahead of the data. Waiting for the
/// result throws on the receiving rank if it expects something else.
std::unique_ptr<Pending> compare_with_peers(const Communicator& comm, const Call& call);

}  // namespace weft::detail
