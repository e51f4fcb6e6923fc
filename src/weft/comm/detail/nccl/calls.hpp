#pragma once

#include <nccl.h>

#include "weft/comm/detail/calls/call.hpp"

namespace weft::detail {

/// A call, and where it runs.
struct NcclWork {
  Call call;
  ncclComm_t comm;
  int rank;
  int size;
  cudaStream_t stream;
  void* scratch;  ///< A byte of device memory, for barriers.
};

/// Makes the NCCL calls in one group, or none if there is nothing to move. Returns the first
/// failure, or else what ncclGroupEnd did. What a rank sends itself in an all-to-all is left to
/// `copy_own_part`.
ncclResult_t issue_as_group(std::span<const NcclWork> work);

}  // namespace weft::detail
