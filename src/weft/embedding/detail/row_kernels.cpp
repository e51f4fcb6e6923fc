#include "weft/embedding/detail/row_kernels.hpp"

#include <algorithm>

#include "weft/core/detail/kernels.hpp"
#include "weft/core/lanes.hpp"
#include "weft/embedding/detail/row_simd.hpp"

namespace weft::detail {
namespace {

using Teams = Kokkos::TeamPolicy<Space>;
using Team = Teams::member_type;
using HostRange =
    Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace, Kokkos::IndexType<std::int64_t>,
                        Kokkos::Schedule<Kokkos::Dynamic>>;

/// A team for each row, with its threads along the columns so that their accesses coalesce.
Teams team_per_row(const Space& space, std::int64_t rows) {
  return {space, static_cast<int>(rows), team_size_for(space)};
}

/// Calls `work(begin, end)` on the host's threads. They take short stretches in turn, because the
/// rows of frequent ids, which are neighbours, have far more work than the others.
template <class Work>
void in_stretches(const char* label, Segment rows, Work work) {
  const std::int64_t threads = Kokkos::DefaultHostExecutionSpace().concurrency();
  const std::int64_t stretches = threads == 1 ? 1 : 8 * threads;
  Kokkos::parallel_for(label, HostRange(0, stretches).set_chunk_size(1), [=](std::int64_t stretch) {
    work(rows.offset + slice_start(rows.count, stretch, stretches),
         rows.offset + slice_start(rows.count, stretch + 1, stretches));
  });
}

template <class Sums>
void write_sums(const Space& space, const Sums& sums, Segment runs, std::int32_t* target) {
  constexpr const char* label = "weft::table::sum_gradients";
  if (runs.count == 0) return;
  if (use_host_simd()) {
    in_stretches(label, runs, [=](std::int64_t begin, std::int64_t end) {
      simd::sum_runs(sums, begin, end, target);
    });
    return;
  }
  Kokkos::parallel_for(
      label, team_per_row(space, runs.count), KOKKOS_LAMBDA(const Team& team) {
        const std::int64_t run = runs.offset + team.league_rank();
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, sums.dim), [&](int column) {
          target[run * sums.dim + column] = column_sum(sums, run, column);
        });
      });
}

}  // namespace

void gather_rows(const Space& space, const Gather& gather, Segment rows) {
  constexpr const char* label = "weft::table::gather";
  if (rows.count == 0) return;
  if (use_host_simd()) {
    in_stretches(label, rows, [=](std::int64_t begin, std::int64_t end) {
      simd::gather_rows(gather, begin, end);
    });
    return;
  }
  Kokkos::parallel_for(
      label, team_per_row(space, rows.count), KOKKOS_LAMBDA(const Team& team) {
        const std::int64_t row = rows.offset + team.league_rank();
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, gather.dim), [&](int column) {
          gather.target[row * gather.dim + column] = gather.sources[row].values[column];
        });
      });
}

std::int32_t largest_magnitude(const Space& space, const float* values, std::int64_t count) {
  constexpr const char* label = "weft::table::largest_gradient";
  std::int32_t largest = 0;
  if (use_host_simd()) {
    const std::int64_t threads = space.concurrency();
    Kokkos::parallel_reduce(
        label, HostRange(0, threads).set_chunk_size(1),
        [=](std::int64_t part, std::int32_t& so_far) {
          const std::int64_t begin = slice_start(count, part, threads);
          const std::int64_t end = slice_start(count, part + 1, threads);
          so_far = std::max(so_far, simd::largest_magnitude(values + begin, end - begin));
        },
        Kokkos::Max<std::int32_t>(largest));
  } else {
    Kokkos::parallel_reduce(
        label, Range(space, 0, count),
        KOKKOS_LAMBDA(std::int64_t at, std::int32_t & so_far) {
          const std::int32_t bits = magnitude_bits(values[at]);
          if (bits > so_far) so_far = bits;
        },
        Kokkos::Max<std::int32_t>(largest));
  }
  return std::max(largest, 0);
}

void sum_runs(const Space& space, const RequestSums& sums, Segment runs, std::int32_t* target) {
  write_sums(space, sums, runs, target);
}

void sum_runs(const Space& space, const RowSums& sums, Segment runs, std::int32_t* target) {
  write_sums(space, sums, runs, target);
}

void apply_adagrad(const Space& space, const AdagradStep& step, std::int64_t runs) {
  constexpr const char* label = "weft::table::adagrad";
  if (runs == 0) return;
  if (use_host_simd()) {
    in_stretches(label, {0, runs}, [=](std::int64_t begin, std::int64_t end) {
      simd::apply_adagrad(step, begin, end);
    });
    return;
  }
  const int dim = step.sums.dim;
  const std::size_t scratch_floats = static_cast<std::size_t>(dim) + lane_count + 1;
  Teams teams = team_per_row(space, runs);
  reserve_scratch<float>(teams, scratch_floats);
  Kokkos::parallel_for(
      label, teams, KOKKOS_LAMBDA(const Team& team) {
        const std::int64_t run = team.league_rank();
        const std::int64_t row = step.rows[run];
        float* const gradient = TeamScratch<float>(team.team_scratch(0), scratch_floats).data();
        float* const lanes = gradient + dim;
        float& factor = lanes[lane_count];

        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, dim), [&](int column) {
          gradient[column] =
              static_cast<float>(column_sum(step.sums, run, column)) * step.fixed_point.unit(run);
        });
        team.team_barrier();
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, int{lane_count}), [&](int lane) {
          lanes[lane] = lane_product(gradient, gradient, dim, lane);
        });
        team.team_barrier();
        Kokkos::single(Kokkos::PerTeam(team),
                       [&] { factor = step.advance(row, sum_lanes(lanes)); });
        team.team_barrier();
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, dim), [&](int column) {
          float& weight = step.weights[row * dim + column];
          weight = std::fma(factor, gradient[column], weight);
        });
      });
}

}  // namespace weft::detail
