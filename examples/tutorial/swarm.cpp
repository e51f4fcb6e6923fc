// A swarm of points on a line. In each step, every point takes a random jump and is drawn towards
// the mean of them all.

#include <cstdio>
#include <weft/weft.hpp>

namespace {

constexpr std::int64_t points = 500'000;
constexpr std::int64_t steps = 2000;

// `first` is the number of this rank's first point in the whole swarm.
void move(const weft::Vector<double>& x, std::int64_t first, std::int64_t step, double mean) {
  const weft::Random random(step);
  Kokkos::parallel_for(
      "move", weft::Range(0, x.extent_int(0)), KOKKOS_LAMBDA(std::int64_t at) {
        x(at) += random.uniform(first + at) - 0.5 + 0.01 * (mean - x(at));
      });
}

int run(const weft::Runtime& runtime, const char* folder) {
  const weft::Communicator& world = runtime.world();
  const std::int64_t first = points * world.rank() / world.size();
  const weft::Vector<double> x("x", points * (world.rank() + 1) / world.size() - first);
  std::int64_t step = 0;

  weft::State state{{"x", weft::ShardedTensor::at_offset(x, {points}, {first})}, {"step", step}};
  weft::Checkpoints checkpoints(world, folder);
  checkpoints.restore_latest(state);  // whichever ranks wrote it
  if (world.rank() == 0) std::printf("starting from step %ld\n", step);

  while (step < steps && !runtime.stop_requested()) {
    const double mean = weft::exact_sum(weft::Space(), world, x) / points;
    move(x, first, step++, mean);
    if (step % 200 == 0) checkpoints.save(step, state);
  }
  checkpoints.save(step, state);

  const double norm = weft::exact_norm(weft::Space(), world, x);
  if (world.rank() == 0) std::printf("step %ld: the norm is %.17g\n", step, norm);
  return step < steps ? 75 : 0;  // 75 says "stopped; run me again"
}

}  // namespace

int main(int argc, char** argv) {
  weft::Runtime runtime(argc, argv);  // starts MPI and Kokkos
  try {
    return run(runtime, argc > 1 ? argv[1] : "run");
  } catch (const std::exception& error) {
    runtime.report_failure(error);
    return 1;
  }
}
