#pragma once

/// Marks a function that kernels may call, in headers that do not include Kokkos.
#if defined(__CUDACC__) || defined(__HIPCC__)
#define WEFT_HOST_DEVICE __host__ __device__
#else
#define WEFT_HOST_DEVICE
#endif
