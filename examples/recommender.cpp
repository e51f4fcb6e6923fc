// A small recommender. A user is a bag of items, whose pooled rows go through a dense layer that
// every rank has a copy of. It learns a planted signal: the mean of the items' hidden tastes.
//
//   mpirun -n 4 recommender FOLDER STEPS dp=2,ep=2
//
// Run it again with more steps and on any other mesh, and it gives what one rank would have.

#include <cstdio>
#include <string>
#include <weft/checkpoint/series.hpp>
#include <weft/comm/collectives.hpp>
#include <weft/core/random.hpp>
#include <weft/embedding/table.hpp>

namespace {

using weft::Range;
using weft::Vector;

constexpr std::int64_t items = 200;
constexpr std::int64_t batch = 61;
constexpr std::int64_t bag_size = 5;
constexpr int dim = 8;
constexpr float unit = 0x1p-24F;

/// This rank's slice of each batch.
struct Users {
  Users(std::int64_t first_user, std::int64_t users)
      : first(first_user),
        count(users),
        ids("ids", users * bag_size),
        offsets("offsets", users + 1),
        targets("targets", users),
        gradients("gradients", users, dim) {}

  std::int64_t first;
  std::int64_t count;
  Vector<std::int32_t> ids;
  Vector<std::int64_t> offsets;
  Vector<float> targets;
  weft::Matrix<float> gradients;
};

// A user is a function of the step and their place in the batch, never of the rank.
void draw(const Users& users, std::int64_t step) {
  Kokkos::parallel_for(
      "draw", Range(0, users.count), KOKKOS_LAMBDA(std::int64_t user) {
        const weft::Random random(step * batch + users.first + user);
        float taste = 0;
        for (std::int64_t at = 0; at < bag_size; ++at) {
          const auto item = static_cast<std::int32_t>(random.bits(at) % items);
          users.ids(user * bag_size + at) = item;
          taste += item % 3 == 0 ? 2.0F : -1.0F;
        }
        users.offsets(user + 1) = (user + 1) * bag_size;
        users.targets(user) = taste / bag_size;
      });
}

// The dense layer's gradient, and then the loss, are summed as integers: any grouping gives the
// same.
void backward(const Users& users, const weft::Matrix<const float>& pooled,
              const Vector<float>& dense, const Vector<std::int64_t>& sums) {
  Kokkos::deep_copy(weft::Space(), sums, 0);
  Kokkos::parallel_for(
      "backward", Range(0, users.count), KOKKOS_LAMBDA(std::int64_t user) {
        float error = -users.targets(user);
        for (int column = 0; column < dim; ++column)
          error = fmaf(pooled(user, column), dense(column), error);
        for (int column = 0; column < dim; ++column) {
          users.gradients(user, column) = error * dense(column);
          Kokkos::atomic_add(&sums(column),
                             static_cast<std::int64_t>(error * pooled(user, column) / unit));
        }
        Kokkos::atomic_add(&sums(int{dim}), static_cast<std::int64_t>(error * error / unit));
      });
}

void descend(const Vector<float>& dense, const Vector<std::int64_t>& sums) {
  Kokkos::parallel_for(
      "descend", Range(0, dim), KOKKOS_LAMBDA(std::int64_t column) {
        dense(column) =
            fmaf(-0.05F / batch * unit, static_cast<float>(sums(column)), dense(column));
      });
}

void run(const weft::Mesh& mesh, const char* folder, std::int64_t steps) {
  const weft::Communicator& all = mesh.all();
  weft::Table table(mesh["ep"], {.rows = items, .dim = dim, .replicas = mesh["dp"]},
                    weft::Adagrad{.rate = 0.2F});
  const Vector<float> dense("dense", dim);
  Kokkos::deep_copy(dense, 0.25F);
  std::int64_t step = 0;

  weft::State state{{"items", table},
                    {"dense", weft::ShardedTensor::on_mesh(dense, {dim}, mesh, {})},
                    {"step", step}};
  weft::Checkpoints checkpoints(mesh, folder);
  checkpoints.restore_latest(state);

  const std::int64_t first = batch * all.rank() / all.size();
  const Users users(first, batch * (all.rank() + 1) / all.size() - first);
  const weft::Bags bags{users.offsets, weft::Pooling::mean};
  const Vector<std::int64_t> sums("sums", dim + 1);
  for (; step < steps; ++step) {
    draw(users, step);
    const weft::Plan plan = table.plan(users.ids);
    backward(users, table.pool(plan, bags), dense, sums);
    weft::all_reduce(weft::Space(), all, sums, sums, weft::Reduction::sum);
    descend(dense, sums);
    table.update(plan, bags, users.gradients);
  }
  checkpoints.save(step, state);

  std::int64_t loss = 0;
  Kokkos::deep_copy(loss, Kokkos::subview(sums, dim));
  if (all.rank() == 0) std::printf("loss %.6f\n", static_cast<double>(loss) * unit / batch);
}

}  // namespace

int main(int argc, char** argv) {
  weft::Runtime runtime(argc, argv, {.catch_stop_signals = false});
  try {
    if (argc != 4)
      throw weft::Error(weft::Error::Kind::input, "usage: recommender FOLDER STEPS dp=N,ep=N");
    run({runtime, weft::parse_axes(argv[3])}, argv[1], std::stoll(argv[2]));
  } catch (const std::exception& error) {
    runtime.report_failure(error);
    return 1;
  }
}
