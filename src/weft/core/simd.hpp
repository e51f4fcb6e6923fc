#pragma once

namespace weft {

/// The instructions that host kernels use. All three give the same bytes.
enum class Simd {
  off,  ///< Run the Kokkos kernels that a GPU runs.
  avx2,
  avx512,
};

/// The widest choice that this processor has, and the variable `WEFT_SIMD` allows.
Simd host_simd();

namespace detail {
/// Caps the choice for this process. Not to be called while kernels run.
void limit_simd(Simd widest);
}  // namespace detail

}  // namespace weft
