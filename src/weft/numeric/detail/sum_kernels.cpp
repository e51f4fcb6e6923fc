#include "weft/numeric/detail/sum_kernels.hpp"

#include <algorithm>

#include "weft/core/detail/kernels/row_loops.hpp"
#include "weft/core/lanes.hpp"
#include "weft/numeric/detail/sums_simd.hpp"

namespace weft::detail {
namespace {

template <class Sums>
void write_sums(const Space& space, const Sums& sums, std::int64_t begin, std::int64_t end,
                std::int32_t* target) {
  constexpr const char* label = "weft::table::sum_gradients";
  if (begin == end) return;
  if (use_host_loops()) {
    in_stretches(label, begin, end, [=](std::int64_t from, std::int64_t to) {
      simd::sum_runs(sums, from, to, target);
    });
    return;
  }
  Kokkos::parallel_for(
      label, team_per_row(space, end - begin), KOKKOS_LAMBDA(const Team& team) {
        const std::int64_t run = begin + team.league_rank();
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, sums.dim), [&](int column) {
          target[run * sums.dim + column] = column_sum(sums, run, column);
        });
      });
}

}  // namespace

void row_magnitudes(const Space& space, const float* values, std::int64_t rows, int dim,
                    std::int32_t* target) {
  constexpr const char* label = "weft::table::row_magnitudes";
  if (rows == 0) return;
  if (use_host_loops()) {
    return in_stretches(label, 0, rows, [=](std::int64_t begin, std::int64_t end) {
      simd::row_magnitudes(values, begin, end, dim, target);
    });
  }
  Kokkos::parallel_for(
      label, team_per_row(space, rows), KOKKOS_LAMBDA(const Team& team) {
        const std::int64_t row = team.league_rank();
        std::int32_t largest = 0;
        Kokkos::parallel_reduce(
            Kokkos::TeamThreadRange(team, dim),
            [&](int column, std::int32_t& so_far) {
              const std::int32_t bits = magnitude_bits(values[row * dim + column]);
              if (bits > so_far) so_far = bits;
            },
            Kokkos::Max<std::int32_t>(largest));
        Kokkos::single(Kokkos::PerTeam(team), [&] { target[row] = largest; });
      });
}

// Magnitudes are the bits of floats that are not negative.
std::int32_t largest_of(const Space& space, const std::int32_t* values, std::int64_t count) {
  return largest_magnitude(space, reinterpret_cast<const float*>(values), count);
}

std::int32_t largest_magnitude(const Space& space, const float* values, std::int64_t count) {
  constexpr const char* label = "weft::table::largest_gradient";
  std::int32_t largest = 0;
  if (use_host_loops()) {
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

void sum_runs(const Space& space, const GradientRuns& sums, std::int64_t begin, std::int64_t end,
              std::int32_t* target) {
  write_sums(space, sums, begin, end, target);
}

void sum_runs(const Space& space, const PartialSumRuns& sums, std::int64_t begin, std::int64_t end,
              std::int32_t* target) {
  write_sums(space, sums, begin, end, target);
}

void update_rows(const Space& space, const RowUpdate& update, std::int64_t runs) {
  constexpr const char* label = "weft::table::update";
  if (runs == 0) return;
  if (use_host_loops()) {
    return in_stretches(label, 0, runs, [=](std::int64_t begin, std::int64_t end) {
      simd::update_rows(update, begin, end);
    });
  }
  const int dim = update.sums.dim;
  const std::size_t scratch_floats = static_cast<std::size_t>(dim) + lane_count + 2;
  Teams teams = team_per_row(space, runs);
  reserve_scratch<float>(teams, scratch_floats);
  Kokkos::parallel_for(
      label, teams, KOKKOS_LAMBDA(const Team& team) {
        const OptimizerRule& rule = update.rule;
        const std::int64_t run = team.league_rank();
        const std::int64_t row = update.row_of(run);
        float* const gradient = TeamScratch<float>(team.team_scratch(0), scratch_floats).data();
        float* const lanes = gradient + dim;
        float* const shared = lanes + lane_count;

        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, dim), [&](int column) {
          gradient[column] =
              static_cast<float>(column_sum(update.sums, run, column)) * update.scale_of(run);
        });
        team.team_barrier();
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, int{lane_count}), [&](int lane) {
          lanes[lane] = rule.kind == OptimizerRule::Kind::rowwise_adagrad
                            ? lane_product(gradient, gradient, dim, lane)
                            : 0;
        });
        team.team_barrier();
        Kokkos::single(Kokkos::PerTeam(team), [&] {
          const RowFactors factors =
              rule.begin_row(row, sum_lanes(lanes) / static_cast<float>(dim));
          shared[0] = factors.step;
          shared[1] = factors.correction;
        });
        team.team_barrier();
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, dim), [&](int column) {
          const RowFactors factors{shared[0], shared[1]};
          const std::int64_t at = row * dim + column;
          if (rule.kind == OptimizerRule::Kind::adagrad) {
            rule.apply<OptimizerRule::Kind::adagrad>(factors, at, gradient[column]);
          } else if (rule.kind == OptimizerRule::Kind::adam) {
            rule.apply<OptimizerRule::Kind::adam>(factors, at, gradient[column]);
          } else if (rule.kind == OptimizerRule::Kind::rowwise_adagrad) {
            rule.apply<OptimizerRule::Kind::rowwise_adagrad>(factors, at, gradient[column]);
          } else {
            rule.apply<OptimizerRule::Kind::sgd>(factors, at, gradient[column]);
          }
        });
      });
}

}  // namespace weft::detail
