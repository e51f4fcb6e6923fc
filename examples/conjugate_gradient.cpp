// Conjugate gradients for Poisson's equation on a square grid that is cut into bands of columns.
// Its dot products are exact, so every iteration has the same bits on any number of ranks.
//
//   mpirun -n 3 conjugate_gradient FOLDER ITERATIONS      up to 60 ranks
//
// Run it again with more iterations to go on. Add the word `plain` to see what a plain all-reduce
// gives instead.

#include <cmath>
#include <cstdio>
#include <weft/checkpoint/series.hpp>
#include <weft/comm/collectives.hpp>
#include <weft/core/random.hpp>
#include <weft/dense/exact_sums.hpp>

namespace {

constexpr int side = 60;

/// This rank's columns, with a ghost column on either side and a row of zeros above and below.
using Field = weft::Matrix<double>;

auto interior(const Field& field) {
  return Kokkos::subview(field, std::pair(1, side + 1), std::pair(1, field.extent_int(1) - 1));
}

/// Calls `work(row, column)` in a kernel, for each cell of the interior.
template <class Work>
void for_each_cell(const Field& field, const Work& work) {
  const int columns = field.extent_int(1) - 2;
  const int cells = side * columns;
  Kokkos::parallel_for(
      "cells", Kokkos::RangePolicy<>(0, cells),
      KOKKOS_LAMBDA(int cell) { work(1 + cell / columns, 1 + cell % columns); });
}

void exchange_ghosts(const weft::Communicator& ranks, const Field& field) {
  const int left = ranks.rank() > 0 ? ranks.rank() - 1 : weft::no_rank;
  const int right = ranks.rank() + 1 < ranks.size() ? ranks.rank() + 1 : weft::no_rank;
  const int last = field.extent_int(1) - 2;
  const auto column = [&](int index) { return Kokkos::subview(field, Kokkos::ALL, index); };
  weft::send_receive(weft::Space(), ranks, column(1), left, column(last + 1), right);
  weft::send_receive(weft::Space(), ranks, column(last), right, column(0), left);
}

double plain_dot(const weft::Communicator& ranks, const Field& one, const Field& other) {
  double sum = 0;
  Kokkos::parallel_reduce(
      "dot", Kokkos::RangePolicy<>(1, side + 1),
      KOKKOS_LAMBDA(int row, double& part) {
        for (int column = 1; column + 1 < one.extent_int(1); ++column)
          part += one(row, column) * other(row, column);
      },
      sum);
  return ranks.all_reduce(sum, weft::Reduction::sum);
}

void solve(const weft::Communicator& ranks, const char* folder, long iterations, bool is_plain) {
  const int first = side * ranks.rank() / ranks.size();
  const int columns = side * (ranks.rank() + 1) / ranks.size() - first;
  const Field solution("solution", side + 2, columns + 2);
  const Field residual("residual", side + 2, columns + 2);
  const Field direction("direction", side + 2, columns + 2);
  const Field product("product", side + 2, columns + 2);
  const auto dot = [&](const Field& one, const Field& other) {
    if (is_plain) return plain_dot(ranks, one, other);
    return weft::exact_dot(weft::Space(), ranks, interior(one), interior(other));
  };

  // The right-hand side is a function of the cell, never of the rank.
  for_each_cell(
      residual, KOKKOS_LAMBDA(int row, int column) {
        residual(row, column) = weft::Random(1).uniform(row * side + first + column);
        direction(row, column) = residual(row, column);
      });
  long iteration = 0;
  const auto band_of = [&](const Field& field) {
    return weft::ShardedTensor::at_offset(interior(field), {side, side}, {0, first});
  };
  weft::State state{{"solution", band_of(solution)},
                    {"residual", band_of(residual)},
                    {"direction", band_of(direction)},
                    {"iteration", iteration}};
  weft::Checkpoints checkpoints(ranks, folder);
  checkpoints.restore_latest(state);

  double squared = dot(residual, residual);
  for (; iteration < iterations && squared > 1e-24; ++iteration) {
    exchange_ghosts(ranks, direction);
    for_each_cell(
        product, KOKKOS_LAMBDA(int row, int column) {
          product(row, column) = 4 * direction(row, column) - direction(row - 1, column) -
                                 direction(row + 1, column) - direction(row, column - 1) -
                                 direction(row, column + 1);
        });
    const double length = squared / dot(direction, product);
    for_each_cell(
        solution, KOKKOS_LAMBDA(int row, int column) {
          solution(row, column) += length * direction(row, column);
          residual(row, column) -= length * product(row, column);
        });
    const double before = std::exchange(squared, dot(residual, residual));
    const double kept = squared / before;
    for_each_cell(
        direction, KOKKOS_LAMBDA(int row, int column) {
          direction(row, column) = residual(row, column) + kept * direction(row, column);
        });
  }
  checkpoints.save(iteration, state);
  if (ranks.rank() == 0)
    std::printf("residual %.17g after %ld iterations\n", std::sqrt(squared), iteration);
}

}  // namespace

int main(int argc, char** argv) {
  weft::Runtime runtime(argc, argv, {.catch_stop_signals = false});
  try {
    const bool is_plain = argc == 4 && std::string_view(argv[3]) == "plain";
    if ((argc != 3 && !is_plain) || runtime.world().size() > side) {
      throw weft::Error(weft::Error::Kind::input,
                        "usage: conjugate_gradient FOLDER ITERATIONS [plain], on up to 60 ranks");
    }
    solve(runtime.world(), argv[1], std::stol(argv[2]), is_plain);
  } catch (const std::exception& error) {
    runtime.report_failure(error);
    return 1;
  }
}
