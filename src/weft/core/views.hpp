#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <string>
#include <utility>

#include "weft/core/detail/memory/huge_pages.hpp"
#include "weft/core/simd.hpp"

namespace weft {

/// Where Weft's kernels run and its data lives: Kokkos's default.
using Space = Kokkos::DefaultExecutionSpace;

/// A policy with 64-bit indices.
using Range = Kokkos::RangePolicy<Space, Kokkos::IndexType<std::int64_t>>;

template <class T>
using Vector = Kokkos::View<T*, Kokkos::LayoutRight, Space::memory_space>;

/// Row-major on every back end, so that a row is contiguous.
template <class T>
using Matrix = Kokkos::View<T**, Kokkos::LayoutRight, Space::memory_space>;

/// An array that the threads of a team share.
template <class T>
using TeamScratch = Kokkos::View<T*, Space::scratch_memory_space, Kokkos::MemoryUnmanaged>;

inline constexpr bool space_is_host = std::is_same_v<Space::memory_space, Kokkos::HostSpace>;

/// A Vector that is not initialised. On a host a large one lies on huge pages, which makes reading
/// it at random, and sending it, much faster.
template <class T>
Vector<T> allocate(const char* label, std::int64_t count) {
  const auto size = static_cast<std::size_t>(count);
  const std::size_t slack = space_is_host ? detail::huge_page_slack(size * sizeof(T)) : 0;
  const Vector<T> whole(Kokkos::view_alloc(Kokkos::WithoutInitializing, std::string(label)),
                        size + slack / sizeof(T));
  const std::size_t skipped =
      slack == 0 ? 0 : detail::start_on_huge_pages(whole.data(), size * sizeof(T)) / sizeof(T);
  return Kokkos::subview(whole, std::pair(skipped, skipped + size));
}

/// Whether to run a kernel's host loop, on whatever processor, in place of its GPU-shaped form.
inline bool use_host_loops() {
  return space_is_host && detail::host_loops() != detail::HostLoops::none;
}

/// Whether such a loop may use AVX2.
inline bool use_host_simd() {
  return space_is_host && host_simd() != Simd::off;
}

/// Gives each team room for one `TeamScratch<T>` of `count` elements.
template <class T>
void reserve_scratch(Kokkos::TeamPolicy<Space>& teams, std::size_t count) {
  teams.set_scratch_size(0, Kokkos::PerTeam(static_cast<int>(TeamScratch<T>::shmem_size(count))));
}

/// A good number of threads for a team that works along a row. It may change between releases.
inline int team_size_for(const Space& space) {
  if (!space_is_host) return 128;
  // Pairs gain a host nothing, but put the kernel's barriers to work on machines without a GPU.
  return space.concurrency() % 2 == 0 ? 2 : 1;
}

}  // namespace weft
