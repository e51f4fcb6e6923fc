// A mesh, and collectives along its axes.
//
//   mpirun -n 4 collectives      any even number of ranks will do

#include <cstdio>
#include <weft/comm/collectives.hpp>
#include <weft/mesh/mesh.hpp>

namespace {

int first_of(const weft::Vector<int>& values) {
  int value = 0;
  Kokkos::deep_copy(value, Kokkos::subview(values, 0));
  return value;
}

void run(const weft::Runtime& runtime) {
  const weft::Mesh mesh(runtime, {{"dp", weft::rest}, {"tp", 2}});
  const weft::Communicator& tp = mesh["tp"];  // tp.rank() is this rank's coordinate on "tp"
  const weft::Space space;

  const weft::Vector<int> sums("sums", 1000);
  Kokkos::deep_copy(space, sums, mesh.all().rank());
  weft::all_reduce(space, mesh["dp"], sums, sums, weft::Reduction::sum);

  const weft::Vector<int> partners("partners", 1000);
  const int partner = 1 - tp.rank();
  weft::Request swap = weft::start_send_receive(space, tp, sums, partner, partners, partner);
  // Kernels that are launched here overlap the transfer.
  swap.wait();

  const int own_sum = first_of(sums);
  const int partners_sum = first_of(partners);
  if (mesh.all().rank() == 0)
    std::printf("even ranks add up to %d, and odd ranks to %d\n", own_sum, partners_sum);
}

}  // namespace

int main(int argc, char** argv) {
  weft::Runtime runtime(argc, argv, {.catch_stop_signals = false});
  try {
    run(runtime);
  } catch (const std::exception& error) {
    runtime.report_failure(error);
    return 1;
  }
}
