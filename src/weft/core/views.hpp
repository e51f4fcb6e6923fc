#pragma once

#include <Kokkos_Core.hpp>

#include "weft/core/simd.hpp"

namespace weft {

/// Where Weft's kernels run and its data lives: Kokkos's default.
using Space = Kokkos::DefaultExecutionSpace;

template <class T>
using Vector = Kokkos::View<T*, Kokkos::LayoutRight, Space::memory_space>;

/// Row-major on every back end, so that a row is contiguous.
template <class T>
using Matrix = Kokkos::View<T**, Kokkos::LayoutRight, Space::memory_space>;

/// An array that the threads of a team share.
template <class T>
using TeamScratch = Kokkos::View<T*, Space::scratch_memory_space, Kokkos::MemoryUnmanaged>;

inline constexpr bool space_is_host = std::is_same_v<Space::memory_space, Kokkos::HostSpace>;

/// Whether to run a kernel's SIMD specialisation in place of its GPU-shaped form.
inline bool use_host_simd() {
  return space_is_host && host_simd() != Simd::off;
}

/// The threads of a team that works along a row. A host with threads uses pairs, which gain it
/// nothing but put the kernel's barriers to work on machines without a GPU.
inline int team_size_for(const Space& space) {
  if (!space_is_host) return 128;
  return space.concurrency() % 2 == 0 ? 2 : 1;
}

}  // namespace weft
