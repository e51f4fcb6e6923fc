// A table and dense weights in one model. A user is a bag of items, whose pooled rows go through a
// dense layer that every rank has a copy of. It learns a planted signal: the mean of the items'
// hidden tastes.
//
//   mpirun -n 4 dense_and_sparse FOLDER STEPS dp=2,ep=2
//
// Run it again with more steps and on any other mesh, and it gives what one rank would have. Add
// the word `plain` to sum the dense gradients by a plain all-reduce, and it does not.

#include <cstdio>
#include <string>
#include <weft/checkpoint/series.hpp>
#include <weft/comm/collectives.hpp>
#include <weft/core/random.hpp>
#include <weft/dense/exact_sums.hpp>
#include <weft/dense/sharded_optimizer.hpp>
#include <weft/embedding/table.hpp>

namespace {

using weft::Range;
using weft::Vector;

constexpr std::int64_t items = 200;
constexpr std::int64_t microbatches = 13;
constexpr std::int64_t microbatch_size = 5;
constexpr std::int64_t batch = microbatches * microbatch_size;
constexpr std::int64_t bag_size = 5;
constexpr int dim = 8;

/// Those of this rank's microbatches.
struct Users {
  Users(std::int64_t first_user, std::int64_t users)
      : first(first_user),
        count(users),
        ids("ids", users * bag_size),
        offsets("offsets", users + 1),
        targets("targets", users),
        errors("errors", users),
        gradients("gradients", users, dim) {}

  std::int64_t first;
  std::int64_t count;
  Vector<std::int32_t> ids;
  Vector<std::int64_t> offsets;
  Vector<float> targets;
  Vector<float> errors;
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

/// Finds each user's error and the gradient of their bag, and returns the sum of squared errors.
weft::ExactSum backward(const Users& users, const weft::Matrix<const float>& pooled,
                        const Vector<float>& dense) {
  weft::ExactSum loss;
  Kokkos::parallel_reduce(
      "backward", Range(0, users.count),
      KOKKOS_LAMBDA(std::int64_t user, weft::ExactSum & sum) {
        float error = -users.targets(user);
        for (int column = 0; column < dim; ++column)
          error = fmaf(pooled(user, column), dense(column), error);
        for (int column = 0; column < dim; ++column)
          users.gradients(user, column) = error * dense(column);
        users.errors(user) = error;
        sum.add_product(error, error);
      },
      loss);
  return loss;
}

/// The dense layer's gradient for `count` users from the batch's user `first`, in a fixed order.
void sum_dense_gradient(const Users& users, const weft::Matrix<const float>& pooled,
                        std::int64_t first, std::int64_t count, const Vector<float>& gradient) {
  Kokkos::parallel_for(
      "dense gradient", Range(0, dim), KOKKOS_LAMBDA(std::int64_t column) {
        float sum = 0;
        for (std::int64_t user = first - users.first; user < first - users.first + count; ++user)
          sum = fmaf(users.errors(user), pooled(user, column), sum);
        gradient(column) = sum;
      });
}

void run(const weft::Mesh& mesh, const char* folder, std::int64_t steps, bool is_plain) {
  const weft::Communicator& all = mesh.all();
  weft::Table table(mesh["ep"], {.rows = items, .dim = dim, .replicas = mesh["dp"]},
                    weft::Adagrad{.rate = 0.2F});
  const Vector<float> dense("dense", dim);
  Kokkos::deep_copy(dense, 0.25F);
  weft::ShardedOptimizer optimizer(all, {{"weight", dense}}, {weft::AdamW{.rate = 0.01}},
                                   {.sum = {.microbatches = microbatches}, .max_norm = 1.0});
  std::int64_t step = 0;

  weft::State state{{"items", table},
                    {"dense", optimizer.parameters()},
                    {"optimizer", optimizer},
                    {"step", step}};
  weft::Checkpoints checkpoints(mesh, folder);
  checkpoints.restore_latest(state);

  const auto own = optimizer.microbatches();
  const Users users(own.empty() ? 0 : own.front() * microbatch_size,
                    std::ssize(own) * microbatch_size);
  const weft::Bags bags{users.offsets, weft::Pooling::mean};
  const Vector<float> gradient("gradient", dim);
  weft::ExactSum loss;
  for (; step < steps; ++step) {
    draw(users, step);
    const weft::Plan plan = table.plan(users.ids);
    const weft::Matrix<const float> pooled = table.pool(plan, bags);
    loss = backward(users, pooled, dense);
    if (is_plain) {
      sum_dense_gradient(users, pooled, users.first, users.count, gradient);
      weft::all_reduce(weft::Space(), all, gradient, gradient, weft::Reduction::sum);
      for (const std::int64_t microbatch : own)  // the whole sum stands in for the first
        microbatch == 0 ? optimizer.add(0, 0, gradient) : optimizer.add_unused(microbatch, 0);
    } else {
      for (const std::int64_t microbatch : own) {
        sum_dense_gradient(users, pooled, microbatch * microbatch_size, microbatch_size, gradient);
        optimizer.add(microbatch, 0, gradient);
      }
    }
    optimizer.step(1.0 / batch);
    table.update(plan, bags, users.gradients);
  }
  checkpoints.save(step, state);

  weft::all_reduce(all, loss);
  if (all.rank() == 0) std::printf("loss %.17g\n", loss.value() / batch);
}

}  // namespace

int main(int argc, char** argv) {
  weft::Runtime runtime(argc, argv, {.catch_stop_signals = false});
  try {
    const bool is_plain = argc == 5 && std::string_view(argv[4]) == "plain";
    if (argc != 4 && !is_plain) {
      throw weft::Error(weft::Error::Kind::input,
                        "usage: dense_and_sparse FOLDER STEPS dp=N,ep=N [plain]");
    }
    run({runtime, weft::parse_axes(argv[3])}, argv[1], std::stoll(argv[2]), is_plain);
  } catch (const std::exception& error) {
    runtime.report_failure(error);
    return 1;
  }
}
