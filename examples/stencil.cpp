// An ordinary MPI and Kokkos program: heat spreading over a plate that is cut into bands of rows.
// The lines marked "Weft" are all that it needs to stop, and to restart on any number of ranks.
//
//   mpirun -n 3 stencil FOLDER STEPS      up to 50 ranks

#include <mpi.h>

#include <Kokkos_Core.hpp>
#include <cstdio>
#include <cstdlib>
#include <weft/checkpoint/series.hpp>  // Weft

namespace {

constexpr int rows = 50;
constexpr int columns = 40;
using Grid = Kokkos::View<double**, Kokkos::LayoutRight>;

/// This rank's rows, with a ghost row on either side. The one above the plate is hot.
struct Band {
  Band(int rank, int ranks)
      : first(rows * rank / ranks),
        count(rows * (rank + 1) / ranks - first),
        above(rank > 0 ? rank - 1 : MPI_PROC_NULL),
        below(rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL),
        heat("heat", count + 2, columns),
        before("before", count + 2, columns) {
    if (rank == 0) Kokkos::deep_copy(Kokkos::subview(heat, 0, Kokkos::ALL), 100.0);
  }

  int first;
  int count;
  int above;
  int below;
  Grid heat;
  Grid before;
};

void pass_row(const Grid& heat, int sent_row, int target, int ghost_row, int source) {
  const auto ghost = Kokkos::subview(heat, ghost_row, Kokkos::ALL);
  const auto in = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), ghost);
  const auto out = Kokkos::create_mirror_view_and_copy(
      Kokkos::HostSpace(), Kokkos::subview(heat, sent_row, Kokkos::ALL));
  MPI_Sendrecv(out.data(), columns, MPI_DOUBLE, target, 0, in.data(), columns, MPI_DOUBLE, source,
               0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  Kokkos::deep_copy(ghost, in);
}

void diffuse(const Band& band) {
  pass_row(band.heat, 1, band.above, band.count + 1, band.below);
  pass_row(band.heat, band.count, band.below, 0, band.above);
  Kokkos::deep_copy(band.before, band.heat);
  Kokkos::parallel_for(
      "diffuse", Kokkos::RangePolicy<>(1, band.count + 1), KOKKOS_LAMBDA(int row) {
        for (int column = 1; column + 1 < columns; ++column) {
          band.heat(row, column) = (band.before(row - 1, column) + band.before(row + 1, column) +
                                    band.before(row, column - 1) + band.before(row, column + 1)) /
                                   4;
        }
      });
}

int simulate(const char* folder, long steps) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const Band band(rank, ranks);
  long step = 0;

  const weft::Runtime runtime;  // Weft: adopts MPI and Kokkos, and catches SIGUSR1
  const auto inner = weft::TensorData(band.heat).slice(0, 1, band.count);  // Weft: no ghost rows
  const auto part =
      weft::ShardedTensor::at_offset(inner, {rows, columns}, {band.first, 0});  // Weft
  weft::State state{{"heat", part}, {"step", step}};                            // Weft
  weft::Checkpoints checkpoints(runtime.world(), folder);                       // Weft
  checkpoints.restore_latest(state);                                            // Weft

  for (; step < steps; ++step) {
    if (runtime.stop_requested()) break;  // Weft: all ranks agree
    diffuse(band);
  }
  checkpoints.save(step, state);  // Weft

  if (rank == 0) std::printf("reached step %ld\n", step);
  return step < steps ? 75 : 0;  // Weft: 75 asks weft-srun to requeue
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Kokkos::initialize(argc, argv);
  int status = 2;
  try {
    if (argc != 3) throw std::invalid_argument("usage: stencil FOLDER STEPS");
    status = simulate(argv[1], std::stol(argv[2]));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, status);
  }
  Kokkos::finalize();
  MPI_Finalize();
  return status;
}
