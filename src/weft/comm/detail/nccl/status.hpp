#pragma once

#include <nccl.h>

#include <string>

#include "weft/comm/detail/gpu/check_cuda.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {

inline constexpr int oldest_nccl = 21801;
static_assert(NCCL_VERSION_CODE >= oldest_nccl, "Weft needs NCCL 2.18 or later");

inline bool is_failure(ncclResult_t status) {
  return status != ncclSuccess && status != ncclInProgress;
}

inline std::string nccl_failure(ncclResult_t status, const char* operation,
                                const std::string& group) {
  const std::string detail = ncclGetLastError(nullptr);
  return fmt::format("NCCL failed in {} on group '{}': {}{}; set NCCL_DEBUG=INFO to learn more",
                     operation, group, ncclGetErrorString(status),
                     detail.empty() ? "" : " (" + detail + ")");
}

/// The state of a non-blocking communicator: the result of its last call, or a later failure.
inline ncclResult_t state_of(ncclComm_t comm) {
  ncclResult_t state = ncclSuccess;
  const ncclResult_t status = ncclCommGetAsyncError(comm, &state);
  return status != ncclSuccess ? status : state;
}

}  // namespace weft::detail
