#pragma once

#include "weft/core/detail/kernels/buffers.hpp"

// The two shapes of a loop over rows.
namespace weft::detail {

using Teams = Kokkos::TeamPolicy<Space>;
using Team = Teams::member_type;
using HostRange =
    Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace, Kokkos::IndexType<std::int64_t>,
                        Kokkos::Schedule<Kokkos::Dynamic>>;

struct BlockShape {
  int rows;
  int lanes;  ///< For each row.
};

/// 256 threads, of which a row takes up to a warp.
constexpr BlockShape gpu_block_for(std::int64_t pieces) {
  const int lanes = 1 << bits_to_count(std::min<std::int64_t>(pieces, 32));
  return {256 / lanes, lanes};
}

/// Teams in which each thread has a row, and its vector lanes share the row's `pieces`, so that
/// their accesses coalesce. Short rows take few lanes, and a block of a GPU then holds more of
/// them.
inline Teams teams_for_rows(const Space& space, std::int64_t rows, std::int64_t pieces,
                            int most_rows_in_a_team = 256) {
  const BlockShape block =
      space_is_host ? BlockShape{team_size_for(space), 1} : gpu_block_for(pieces);
  const int size = std::min(block.rows, most_rows_in_a_team);
  return {space, static_cast<int>(divide_up(rows, size)), size, block.lanes};
}

/// It may lie past the last row.
KOKKOS_INLINE_FUNCTION std::int64_t row_of_thread(const Team& team) {
  return std::int64_t{team.league_rank()} * team.team_size() + team.team_rank();
}

/// Calls `work(row, piece)` for each piece of the rows in [begin, end).
template <class Work>
void for_each_piece(const char* label, const Space& space, std::int64_t begin, std::int64_t end,
                    std::int64_t pieces, Work work) {
  if (begin == end) return;
  Kokkos::parallel_for(
      label, teams_for_rows(space, end - begin, pieces), KOKKOS_LAMBDA(const Team& team) {
        const std::int64_t row = begin + row_of_thread(team);
        if (row >= end) return;
        Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, pieces),
                             [&](std::int64_t piece) { work(row, piece); });
      });
}

/// Calls `work` on stretches of [begin, end). The host's threads take short ones in turn, because
/// the rows of frequent ids, which are neighbours, have far more work than the others.
template <class Work>
void in_stretches(const char* label, std::int64_t begin, std::int64_t end, const Work& work) {
  const std::int64_t threads = Kokkos::DefaultHostExecutionSpace().concurrency();
  const std::int64_t stretches = threads == 1 ? 1 : 8 * threads;
  Kokkos::parallel_for(label, HostRange(0, stretches).set_chunk_size(1), [=](std::int64_t stretch) {
    work(begin + slice_start(end - begin, stretch, stretches),
         begin + slice_start(end - begin, stretch + 1, stretches));
  });
}

}  // namespace weft::detail
