#pragma once

#include "weft/comm/detail/nccl/backend.hpp"

namespace weft::detail {

/// Throws on all ranks if two have one GPU and NCCL would not allow it. Collective.
void require_own_gpus(const Communicator& world, const Gpu& gpu, int nccl_version);

}  // namespace weft::detail
