// Particles that are born, collide and decay in a periodic box. Each rank has some layers of its
// cells, and the particles that are in them.
//
//   mpirun -n 3 particles FOLDER STEPS

#include <cstdio>
#include <weft/weft.hpp>

namespace {

constexpr int side = 6;  // in cells
constexpr int cells = side * side * side;
constexpr std::int64_t births = 40;  // in each step

KOKKOS_FUNCTION int cell_of(const weft::Matrix<double>& position, std::int64_t particle) {
  int cell = 0;
  for (int axis = 0; axis < 3; ++axis)
    cell = cell * side + static_cast<int>(position(particle, axis));
  return cell;
}

/// Any rank may make a particle. Its key and all that is drawn for it must ignore the ranks.
void give_birth(weft::ItemList& particles, std::int64_t step) {
  const std::int64_t first = particles.size();
  particles.resize(first + births);
  const auto keys = particles.keys();
  const auto position = particles.matrix<double>("position");
  const auto velocity = particles.matrix<double>("velocity");
  const auto life = particles.column<std::int32_t>("life");
  Kokkos::parallel_for(
      "give_birth", weft::Range(first, first + births), KOKKOS_LAMBDA(std::int64_t at) {
        keys(at) = static_cast<std::uint64_t>(step * births + at - first);
        const weft::Random random(keys(at));
        for (unsigned axis = 0; axis < 3; ++axis) {
          position(at, axis) = side * double{random.uniform(axis)};
          velocity(at, axis) = random.uniform(3 + axis) - 0.5;
        }
        life(at) = static_cast<std::int32_t>(1 + random.bits(6) % 100);
      });
}

/// Turns each velocity about the mean of its cell. A cell's particles are on one rank and in the
/// order of their keys, so that even this plain sum has the same bits on any ranks.
void collide(const weft::ItemList& particles) {
  const std::int64_t count = particles.size();
  const auto position = particles.matrix<double>("position");
  const auto velocity = particles.matrix<double>("velocity");
  Kokkos::parallel_for(
      "collide", weft::Range(0, cells), KOKKOS_LAMBDA(std::int64_t cell) {
        double sum[2] = {};
        double members = 0;
        for (std::int64_t at = 0; at < count; ++at) {
          if (cell_of(position, at) != cell) continue;
          for (int axis = 0; axis < 2; ++axis) sum[axis] += velocity(at, axis);
          ++members;
        }
        for (std::int64_t at = 0; at < count; ++at) {
          if (cell_of(position, at) != cell) continue;
          const double across = velocity(at, 0) - sum[0] / members;
          velocity(at, 0) = sum[0] / members - (velocity(at, 1) - sum[1] / members);
          velocity(at, 1) = sum[1] / members + across;
        }
      });
}

void drift(const weft::ItemList& particles) {
  const auto position = particles.matrix<double>("position");
  const auto velocity = particles.matrix<double>("velocity");
  const auto life = particles.column<std::int32_t>("life");
  Kokkos::parallel_for(
      "drift", weft::Range(0, particles.size()), KOKKOS_LAMBDA(std::int64_t at) {
        for (int axis = 0; axis < 3; ++axis)
          position(at, axis) = fmod(position(at, axis) + velocity(at, axis) + side, double{side});
        --life(at);
      });
}

void find_owners(const weft::ItemList& particles, int ranks, const weft::Vector<int>& owners) {
  const auto position = particles.matrix<double>("position");
  const auto life = particles.column<std::int32_t>("life");
  Kokkos::parallel_for(
      "find_owners", weft::Range(0, particles.size()), KOKKOS_LAMBDA(std::int64_t at) {
        owners(at) = life(at) == 0 ? -1 : static_cast<int>(position(at, 0)) * ranks / side;
      });
}

int simulate(const weft::Runtime& runtime, const char* folder, std::int64_t steps) {
  const weft::Communicator& world = runtime.world();
  const auto by_layer = [&](const weft::ItemList& items, const weft::Vector<int>& owners) {
    find_owners(items, world.size(), owners);
  };
  weft::ItemList particles(world, {.columns = {{"position", weft::ElementType::f64, {3}},
                                               {"velocity", weft::ElementType::f64, {3}},
                                               {"life", weft::ElementType::i32}},
                                   .placement = by_layer});
  std::int64_t step = 0;
  weft::State state{{"particles", particles}, {"step", step}};
  weft::Checkpoints checkpoints(world, folder);
  checkpoints.restore_latest(state);  // each rank gets the particles of its layers

  for (; step < steps && !runtime.stop_requested(); ++step) {
    collide(particles);
    drift(particles);
    if (world.rank() == 0) give_birth(particles, step);
    particles.migrate();
  }
  checkpoints.save(step, state);

  const std::int64_t count = world.all_reduce(particles.size(), weft::Reduction::sum);
  if (world.rank() == 0) std::printf("step %ld has %ld particles\n", step, count);
  return step < steps ? 75 : 0;
}

}  // namespace

int main(int argc, char** argv) {
  weft::Runtime runtime(argc, argv);
  try {
    if (argc != 3) throw weft::Error(weft::Error::Kind::input, "usage: particles FOLDER STEPS");
    return simulate(runtime, argv[1], std::stol(argv[2]));
  } catch (const std::exception& error) {
    runtime.report_failure(error);
    return 1;
  }
}
