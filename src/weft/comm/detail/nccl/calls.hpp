#pragma once

#include <nccl.h>

#include "weft/comm/detail/calls/call.hpp"

namespace weft::detail {

/// Where a call runs.
struct NcclTarget {
  ncclComm_t comm;
  int rank;
  int size;
  cudaStream_t stream;
  void* scratch;  ///< A byte of device memory, for barriers.
};

/// Makes the NCCL calls for `call`, inside a group that the caller opens and closes. Returns the
/// first failure, if any.
ncclResult_t issue(const Call& call, const NcclTarget& target);

}  // namespace weft::detail
