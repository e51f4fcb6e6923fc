#pragma once

namespace weft {

/// The wide x86 instructions that host kernels use. All three give the same bytes.
enum class Simd {
  off,  ///< Neither.
  avx2,
  avx512,
};

/// The widest choice that this processor has, and the variable `WEFT_SIMD` allows.
Simd host_simd();

namespace detail {

/// How a host runs kernels, from the slowest way to the fastest.
enum class HostLoops {
  none,   ///< It runs those of a GPU.
  plain,  ///< For a processor whose vector unit is not known.
  sse4_or_neon,
  avx2,
  avx512,
};

HostLoops host_loops();

/// Caps the choice for this process. Not to be called while kernels run.
void limit_host_loops(HostLoops best);

/// Such as "NEON".
const char* host_loops_name();

}  // namespace detail

}  // namespace weft
