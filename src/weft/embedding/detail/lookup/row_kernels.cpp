#include "weft/embedding/detail/lookup/row_kernels.hpp"

#include <algorithm>

#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/core/lanes.hpp"
#include "weft/embedding/detail/lookup/row_simd.hpp"
#include "weft/embedding/detail/row_loops.hpp"

namespace weft::detail {
namespace {

// A result of over this size would not stay in a core's share of the cache anyway.
constexpr std::int64_t bulk_bytes = 6 << 20;

// A thread for each word, so that short rows coalesce too.
template <class Word>
void gather_words(const char* label, const Space& space, const Gather& gather, Segment rows) {
  const std::int64_t words = gather.row_bytes / static_cast<std::int64_t>(sizeof(Word));
  Kokkos::parallel_for(
      label, Range(space, rows.offset * words, (rows.offset + rows.count) * words),
      KOKKOS_LAMBDA(std::int64_t at) {
        reinterpret_cast<Word*>(gather.target)[at] =
            static_cast<const Word*>(gather.sources[at / words].values)[at % words];
      });
}

template <class From, class To>
void convert_rows(const Space& space, const RowAddress* sources, std::int64_t count, int dim,
                  To* target) {
  constexpr const char* label = "weft::table::convert";
  if (use_host_simd()) {
    return in_stretches(label, {0, count}, [=](std::int64_t begin, std::int64_t end) {
      simd::convert_rows(sources, begin, end, dim, is_one_of<Float16, From, To>,
                         std::is_same_v<From, float>, target);
    });
  }
  Kokkos::parallel_for(
      label, Range(space, 0, count * dim), KOKKOS_LAMBDA(std::int64_t at) {
        target[at] = static_cast<To>(static_cast<const From*>(sources[at / dim].values)[at % dim]);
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
  if (rows.count == 0 || gather.row_bytes == 0) return;
  if (use_host_simd()) {
    const bool is_bulk = rows.count * gather.row_bytes > bulk_bytes;
    return in_stretches(label, rows, [=](std::int64_t begin, std::int64_t end) {
      simd::gather_rows(gather, begin, end, is_bulk);
    });
  }
  if (gather.is_on_words) return gather_words<std::uint32_t>(label, space, gather, rows);
  gather_words<std::uint8_t>(label, space, gather, rows);
}

void narrow_rows(const Space& space, const RowAddress* sources, std::int64_t count, int dim,
                 ElementType type, std::byte* target) {
  if (type == ElementType::f16)
    return convert_rows<float>(space, sources, count, dim, reinterpret_cast<Float16*>(target));
  convert_rows<float>(space, sources, count, dim, reinterpret_cast<BFloat16*>(target));
}

void widen_rows(const Space& space, const RowAddress* sources, std::int64_t count, int dim,
                ElementType type, float* target) {
  if (type == ElementType::f16) return convert_rows<Float16>(space, sources, count, dim, target);
  convert_rows<BFloat16>(space, sources, count, dim, target);
}

void row_magnitudes(const Space& space, const float* values, std::int64_t rows, int dim,
                    std::int32_t* target) {
  constexpr const char* label = "weft::table::row_magnitudes";
  if (rows == 0) return;
  if (use_host_simd()) {
    return in_stretches(label, {0, rows}, [=](std::int64_t begin, std::int64_t end) {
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

void update_rows(const Space& space, const RowUpdate& update, std::int64_t runs) {
  constexpr const char* label = "weft::table::update";
  if (runs == 0) return;
  if (use_host_simd()) {
    return in_stretches(label, {0, runs}, [=](std::int64_t begin, std::int64_t end) {
      simd::update_rows(update, begin, end);
    });
  }
  const int dim = update.sums.dim;
  const std::size_t scratch_floats = static_cast<std::size_t>(dim) + lane_count + 2;
  Teams teams = team_per_row(space, runs);
  reserve_scratch<float>(teams, scratch_floats);
  Kokkos::parallel_for(
      label, teams, KOKKOS_LAMBDA(const Team& team) {
        const Rule& rule = update.rule;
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
          lanes[lane] = rule.kind == Rule::Kind::rowwise_adagrad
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
          if (rule.kind == Rule::Kind::adagrad) {
            rule.apply<Rule::Kind::adagrad>(factors, at, gradient[column]);
          } else if (rule.kind == Rule::Kind::adam) {
            rule.apply<Rule::Kind::adam>(factors, at, gradient[column]);
          } else {
            rule.apply<Rule::Kind::sgd>(factors, at, gradient[column]);
          }
        });
      });
}

}  // namespace weft::detail
