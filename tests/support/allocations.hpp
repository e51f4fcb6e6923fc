#pragma once

#include "support/ranks.hpp"
#include "weft/core/views.hpp"

namespace weft::test {

/// Kokkos has one hook for allocations, which the double of NCCL takes.
inline bool can_count_allocations() {
  return !space_is_host || runtime().backend() != Backend::nccl;
}

template <class Work>
int views_allocated_by(const Work& work) {
  namespace tools = Kokkos::Tools::Experimental;
  static int count = 0;
  count = 0;
  // On CUDA, Kokkos from 4.3 reports a scratch of no bytes for each kernel of teams.
  tools::set_allocate_data_callback([](Kokkos_Profiling_SpaceHandle, const char*, const void*,
                                       std::uint64_t bytes) { count += bytes > 0 ? 1 : 0; });
  work();
  tools::set_allocate_data_callback(nullptr);
  return count;
}

}  // namespace weft::test
