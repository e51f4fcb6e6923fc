#pragma once

#include <cuda_runtime_api.h>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {

inline void check_cuda(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  fail(Error::Kind::io, "{} failed: {}; check the GPU with nvidia-smi", call,
       cudaGetErrorString(status));
}

}  // namespace weft::detail
