#pragma once

#include <Kokkos_Core.hpp>
#include <string_view>

// All that differs between the versions of Kokkos that Weft supports.
namespace weft::detail {

#if KOKKOS_VERSION >= 30700
inline constexpr std::string_view kokkos_threads_option = "--kokkos-num-threads=";
#else
inline constexpr std::string_view kokkos_threads_option = "--kokkos-threads=";
#endif

/// Whether it starts on a GPU of a later generation than it was built for.
inline constexpr bool kokkos_runs_on_later_gpus = KOKKOS_VERSION >= 40000;

}  // namespace weft::detail
