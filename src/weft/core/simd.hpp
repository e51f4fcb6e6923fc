#pragma once

namespace weft {

/// The instructions that host kernels use. All three give the same bytes.
enum class Simd {
  off,  ///< Run the Kokkos kernels that a GPU runs.
  avx2,
  avx512,
};

/// The widest choice that this processor has and `limit_simd` allows.
Simd host_simd();

/// Caps the choice for this process. Not to be called while kernels run. Runtime calls it with
/// the value of the environment variable `WEFT_SIMD`.
void limit_simd(Simd widest);

}  // namespace weft
