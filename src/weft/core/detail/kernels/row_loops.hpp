#pragma once

#include "weft/core/detail/kernels/buffers.hpp"

// The two shapes of a loop over rows.
namespace weft::detail {

using Teams = Kokkos::TeamPolicy<Space>;
using Team = Teams::member_type;
using HostRange =
    Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace, Kokkos::IndexType<std::int64_t>,
                        Kokkos::Schedule<Kokkos::Dynamic>>;

/// A team for each row, with its threads along the columns so that their accesses coalesce.
inline Teams team_per_row(const Space& space, std::int64_t rows) {
  return {space, static_cast<int>(rows), team_size_for(space)};
}

/// Calls `work` on stretches of [begin, end). The host's threads take short ones in turn, because
/// the rows of frequent ids, which are neighbours, have far more work than the others.
template <class Work>
void in_stretches(const char* label, std::int64_t begin, std::int64_t end, Work work) {
  const std::int64_t threads = Kokkos::DefaultHostExecutionSpace().concurrency();
  const std::int64_t stretches = threads == 1 ? 1 : 8 * threads;
  Kokkos::parallel_for(label, HostRange(0, stretches).set_chunk_size(1), [=](std::int64_t stretch) {
    work(begin + slice_start(end - begin, stretch, stretches),
         begin + slice_start(end - begin, stretch + 1, stretches));
  });
}

}  // namespace weft::detail
