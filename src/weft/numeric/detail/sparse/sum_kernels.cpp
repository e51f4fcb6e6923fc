#include "weft/numeric/detail/sparse/sum_kernels.hpp"

#include <algorithm>

#include "weft/core/detail/kernels/row_loops.hpp"
#include "weft/core/lanes.hpp"
#include "weft/numeric/detail/sparse/sums_simd.hpp"

namespace weft::detail {
namespace {

/// Calls `launch<Sum, Width>()`, with the columns that make 16 bytes of sums if the rows allow.
template <class Launch>
void in_shape(int dim, int alignment, bool is_wide, const Launch& launch) {
  const bool is_aligned = dim % 4 == 0 && alignment == 16;
  if (is_wide && is_aligned) return launch.template operator()<std::int64_t, 2>();
  if (is_wide) return launch.template operator()<std::int64_t, 1>();
  if (is_aligned) return launch.template operator()<std::int32_t, 4>();
  launch.template operator()<std::int32_t, 1>();
}

template <class Sum, int Width, class Sums>
void write_sums(const Space& space, const Sums& sums, std::int64_t begin, std::int64_t end,
                Sum* target) {
  for_each_piece(
      "weft::table::sum_gradients", space, begin, end, sums.dim / Width,
      KOKKOS_LAMBDA(std::int64_t run, std::int64_t piece) {
        const auto sum = sum_of_run<Sum, Width>(sums, run, piece * Width);
        sum.store(target + run * sums.dim + piece * Width);
      });
}

// A stretch is no longer than a long run, so only its first and its last run can be long.
template <class Sum, int Width>
void add_stretches(const Space& space, const GradientRuns& sums, const std::int32_t* run_of,
                   Sum* long_sums) {
  for_each_piece(
      "weft::table::sum_long_runs", space, 0, divide_up(sums.runs.positions, longest_serial_run),
      sums.dim / Width, KOKKOS_LAMBDA(std::int64_t stretch, std::int64_t piece) {
        const Runs& runs = sums.runs;
        const std::int64_t begin = stretch * longest_serial_run;
        const std::int64_t end = runs.positions - begin < longest_serial_run
                                     ? runs.positions
                                     : begin + longest_serial_run;
        const auto add = [&](std::int64_t run, std::int64_t from, std::int64_t to) {
          if (runs.starts[run + 1] - runs.starts[run] <= longest_serial_run) return;
          const auto sum = sum_of_terms<Sum, Width>(sums, run, from, to, piece * Width);
          Sum* const row =
              long_sums + std::int64_t{runs.starts[run] / longest_serial_run} * sums.dim;
          for (int x = 0; x < Width; ++x) Kokkos::atomic_add(row + piece * Width + x, sum[x]);
        };
        const std::int64_t first = run_of[runs.order[begin]];
        const std::int64_t last = run_of[runs.order[end - 1]];
        add(first, begin, first == last ? end : runs.starts[first + 1]);
        if (first != last) add(last, runs.starts[last], end);
      });
}

/// The rule works on copies in registers, so that each array is read and written once.
template <int Width>
KOKKOS_FUNCTION void update_columns(OptimizerRule rule, RowFactors factors, std::int64_t at,
                                    const float* gradient) {
  using Kind = OptimizerRule::Kind;
  using Floats = Columns<float, Width>;
  const OptimizerRule arrays = rule;
  const bool has_means = rule.kind == Kind::adam;
  const bool has_squares = has_means || rule.kind == Kind::adagrad;
  Floats weights = Floats::load(rule.weights + at);
  Floats squares = has_squares ? Floats::load(rule.squares + at) : Floats{};
  Floats means = has_means ? Floats::load(rule.means + at) : Floats{};
  rule.weights = weights.values;
  rule.squares = squares.values;
  rule.means = means.values;
  for (int x = 0; x < Width; ++x) {
    if (rule.kind == Kind::adagrad) rule.apply<Kind::adagrad>(factors, x, gradient[x]);
    if (rule.kind == Kind::adam) rule.apply<Kind::adam>(factors, x, gradient[x]);
    if (rule.kind == Kind::rowwise_adagrad)
      rule.apply<Kind::rowwise_adagrad>(factors, x, gradient[x]);
    if (rule.kind == Kind::sgd) rule.apply<Kind::sgd>(factors, x, gradient[x]);
  }
  weights.store(arrays.weights + at);
  if (has_squares) squares.store(arrays.squares + at);
  if (has_means) means.store(arrays.means + at);
}

template <class Sum, int Width>
void update_in_teams(const Space& space, const RowUpdate& update, std::int64_t runs) {
  constexpr int most_scratch_floats = 8192;
  const int dim = update.sums.dim;
  const int row_floats = dim + lane_count + 2;
  Teams teams = teams_for_rows(space, runs, dim / Width, most_scratch_floats / row_floats);
  const auto scratch_floats = static_cast<std::size_t>(row_floats) * teams.team_size();
  reserve_scratch<float>(teams, scratch_floats);
  Kokkos::parallel_for(
      "weft::table::update", teams, KOKKOS_LAMBDA(const Team& team) {
        const OptimizerRule& rule = update.rule;
        const std::int64_t run = row_of_thread(team);
        // A thread without a row must still reach the barriers.
        const int pieces = run < runs ? dim / Width : 0;
        const std::int64_t row = run < runs ? update.row_of(run) : 0;
        float* const gradient = TeamScratch<float>(team.team_scratch(0), scratch_floats).data() +
                                std::int64_t{team.team_rank()} * row_floats;
        float* const lanes = gradient + dim;
        float* const shared = lanes + lane_count;

        Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, pieces), [&](int piece) {
          const auto sum = sum_of_run<Sum, Width>(update.sums, run, piece * Width);
          const float scale = update.scale_of(run);
          for (int x = 0; x < Width; ++x) gradient[piece * Width + x] = in_units(sum[x]) * scale;
        });
        team.team_barrier();
        const bool needs_mean = run < runs && rule.kind == OptimizerRule::Kind::rowwise_adagrad;
        Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, int{lane_count}), [&](int lane) {
          lanes[lane] = needs_mean ? lane_product(gradient, gradient, dim, lane) : 0;
        });
        team.team_barrier();
        Kokkos::single(Kokkos::PerThread(team), [&] {
          if (run >= runs) return;
          const RowFactors factors =
              rule.begin_row(row, sum_lanes(lanes) / static_cast<float>(dim));
          shared[0] = factors.step;
          shared[1] = factors.correction;
        });
        team.team_barrier();
        Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, pieces), [&](std::int64_t piece) {
          update_columns<Width>(rule, {shared[0], shared[1]}, row * dim + piece * Width,
                                gradient + piece * Width);
        });
        team.team_barrier();  // the team's next rows write the same scratch
      });
}

template <class Sums>
void write_runs(const Space& space, const Sums& sums, int alignment, bool is_wide,
                std::int64_t begin, std::int64_t end, void* target) {
  if (begin == end) return;
  if (use_host_loops()) {
    return in_stretches(
        "weft::table::sum_gradients", begin, end,
        [=](std::int64_t from, std::int64_t to) { simd::sum_runs(sums, from, to, target); });
  }
  in_shape(sums.dim, alignment, is_wide, [&]<class Sum, int Width>() {
    write_sums<Sum, Width>(space, sums, begin, end, static_cast<Sum*>(target));
  });
}

template <int Width>
void write_magnitudes(const char* label, const Space& space, const float* values, std::int64_t rows,
                      int dim, std::int32_t* target) {
  Kokkos::parallel_for(
      label, teams_for_rows(space, rows, dim / Width), KOKKOS_LAMBDA(const Team& team) {
        const std::int64_t row = row_of_thread(team);
        if (row >= rows) return;
        std::int32_t largest = 0;
        Kokkos::parallel_reduce(
            Kokkos::ThreadVectorRange(team, dim / Width),
            [&](std::int64_t piece, std::int32_t& so_far) {
              const auto columns =
                  Columns<float, Width>::load(values + (row * dim + piece * Width));
              for (const float value : columns.values)
                so_far = magnitude_bits(value) > so_far ? magnitude_bits(value) : so_far;
            },
            Kokkos::Max<std::int32_t>(largest));
        Kokkos::single(Kokkos::PerThread(team), [&] { target[row] = largest; });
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
  const bool is_aligned = alignment_of_rows(dim * std::int64_t{4}, values) == 16;
  (is_aligned ? write_magnitudes<4> : write_magnitudes<1>)(label, space, values, rows, dim, target);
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

std::int64_t bytes_for_long_runs(std::int64_t positions, std::int64_t row_bytes) {
  return use_host_loops() ? 0 : divide_up(positions, longest_serial_run) * row_bytes;
}

void sum_long_runs(const Space& space, GradientRuns& sums, const std::int32_t* run_of,
                   const Vector<std::byte>& room) {
  if (room.size() == 0) return;
  Kokkos::deep_copy(
      space, Vector<std::int32_t>(reinterpret_cast<std::int32_t*>(room.data()), room.size() / 4),
      0);
  in_shape(sums.dim, sums.alignment, sums.fixed_point.is_wide, [&]<class Sum, int Width>() {
    add_stretches<Sum, Width>(space, sums, run_of, reinterpret_cast<Sum*>(room.data()));
  });
  sums.long_sums = room.data();
}

void sum_runs(const Space& space, const GradientRuns& sums, std::int64_t begin, std::int64_t end,
              void* target) {
  write_runs(space, sums, sums.alignment, sums.fixed_point.is_wide, begin, end, target);
}

void sum_runs(const Space& space, const PartialSumRuns& sums, std::int64_t begin, std::int64_t end,
              void* target) {
  write_runs(space, sums, sums.own.alignment, sums.is_wide, begin, end, target);
}

void update_rows(const Space& space, const RowUpdate& update, std::int64_t runs) {
  const PartialSumRuns& sums = update.sums;
  if (runs == 0) return;
  if (use_host_loops()) {
    return in_stretches("weft::table::update", 0, runs, [=](std::int64_t begin, std::int64_t end) {
      simd::update_rows(update, begin, end);
    });
  }
  in_shape(sums.dim, sums.own.alignment, sums.is_wide,
           [&]<class Sum, int Width>() { update_in_teams<Sum, Width>(space, update, runs); });
}

}  // namespace weft::detail
