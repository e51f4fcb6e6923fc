#include "bench/dense.hpp"

#include "bench/measuring.hpp"
#include "bench/plain_loops.hpp"
#include "weft/comm/collectives.hpp"
#include "weft/comm/mpi.hpp"
#include "weft/core/random.hpp"
#include "weft/dense/exact_sums.hpp"
#include "weft/dense/sharded_optimizer.hpp"
#include "weft/reshard/reshard.hpp"

namespace weft::app {
namespace {

using NamedTasks = std::vector<std::pair<const char*, std::function<void()>>>;

void time_in_turn(const Communicator& ranks, const DenseWorkload& workload, const NamedTasks& tasks,
                  DenseTimes& times) {
  for (std::int64_t round = -2; round < workload.rounds; ++round) {
    for (const auto& task : tasks) {
      const double seconds = seconds_for(ranks, [&] {
        task.second();
        Kokkos::fence();
      });
      if (round >= 0) times.seconds[task.first].push_back(seconds);
    }
  }
}

/// Of both signs, with every bit in use, and spread over some powers of two as real values are.
template <class T>
Vector<T> random_values(std::int64_t count, std::uint64_t seed) {
  const Vector<T> values = allocate<T>("weft::bench::values", count);
  Kokkos::parallel_for(
      "weft::bench::values", Range(0, count), KOKKOS_LAMBDA(std::int64_t at) {
        const Random random(seed);
        const auto position = static_cast<std::uint64_t>(2 * at);
        values(at) =
            static_cast<T>((random.uniform(position) - 0.499) * random.uniform(position + 1) / 3);
      });
  return values;
}

template <class T>
Vector<T> one_of_equal_slices(const Vector<T>& whole, std::int64_t index, std::int64_t slices) {
  const std::int64_t size = std::ssize(whole);
  return Kokkos::subview(whole, std::pair(size * index / slices, size * (index + 1) / slices));
}

void accumulate_plainly(const Vector<float>& gradients, const Vector<float>& sums) {
  if (space_is_host && Space().concurrency() == 1)
    return add_plainly(gradients.data(), std::ssize(sums), sums.data());
  Kokkos::parallel_for(
      "weft::bench::accumulate", Range(0, std::ssize(sums)),
      KOKKOS_LAMBDA(std::int64_t at) { sums(at) += gradients(at); });
}

/// `right` may be empty, for a sum.
double reduce_plainly(const Vector<double>& left, const Vector<double>& right) {
  const double* const factors = right.size() > 0 ? right.data() : nullptr;
  if (space_is_host && Space().concurrency() == 1)
    return dot_plainly(left.data(), factors, std::ssize(left));
  double total = 0;
  Kokkos::parallel_reduce(
      "weft::bench::dot", Range(0, std::ssize(left)),
      KOKKOS_LAMBDA(std::int64_t at, double& sum) {
        sum += factors != nullptr ? left(at) * factors[at] : left(at);
      },
      total);
  return total;
}

/// Compares `values` with those of `expected`, which may have been rounded in another order.
std::int64_t count_far_off(const Vector<const float>& values, const float* expected,
                           float tolerance) {
  std::int64_t wrong = 0;
  Kokkos::parallel_reduce(
      "weft::bench::check", Range(0, std::ssize(values)),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & sum) {
        sum += fabsf(values(at) - expected[at]) <= tolerance ? 0 : 1;
      },
      wrong);
  return wrong;
}

/// As a backward pass would.
template <class Sum>
void hand_over(Sum& sum, const Vector<float>& gradients, std::int64_t tensors) {
  for (const std::int64_t microbatch : sum.microbatches()) {
    for (std::int64_t tensor = tensors - 1; tensor >= 0; --tensor)
      sum.add(microbatch, static_cast<std::size_t>(tensor),
              one_of_equal_slices(gradients, tensor, tensors));
  }
}

void time_tree_sum(const Communicator& ranks, const DenseWorkload& workload,
                   const Vector<float>& gradients, DenseTimes& times) {
  const Space space;
  times.microbatches =
      workload.microbatches > 0 ? workload.microbatches : std::int64_t{4} * ranks.size();
  std::vector<std::int64_t> sizes(static_cast<std::size_t>(workload.tensors));
  for (std::int64_t tensor = 0; std::int64_t & size : sizes)
    size = std::ssize(one_of_equal_slices(gradients, tensor++, workload.tensors));
  GradientSum tree(ranks, sizes,
                   {.microbatches = times.microbatches, .bucket_bytes = workload.bucket_bytes});
  const Vector<float> sums = allocate<float>("weft::bench::sums", std::ssize(gradients));
  const Vector<float> own = allocate<float>("weft::bench::sums", std::ssize(sums) / ranks.size());
  const auto accumulate = [&] {
    if (tree.microbatches().empty()) return Kokkos::deep_copy(space, sums, 0);
    Kokkos::deep_copy(space, sums, gradients);
    for (std::size_t more = 1; more < tree.microbatches().size(); ++more)
      accumulate_plainly(gradients, sums);
  };
  // Open MPI's form for equal blocks, which Weft's `reduce_scatter` calls, is the slower one.
  const bool uses_bare_mpi = space_is_host && std::in_range<int>(sums.size());
  const std::vector<int> counts(static_cast<std::size_t>(ranks.size()), own.extent_int(0));
  MPI_Comm bare = to_mpi(ranks);
  const auto scatter_plainly = [&] {
    if (!uses_bare_mpi) return reduce_scatter(space, ranks, sums, own, Reduction::sum);
    MPI_Reduce_scatter(sums.data(), own.data(), counts.data(), MPI_FLOAT, MPI_SUM, bare);
  };
  time_in_turn(ranks, workload,
               {{"tree_sum",
                 [&] {
                   hand_over(tree, gradients, workload.tensors);
                   (void)tree.reduce_scatter();
                 }},
                {"plain_sum",
                 [&] {
                   accumulate();
                   scatter_plainly();
                 }}},
               times);
  MPI_Comm_free(&bare);

  accumulate();
  all_reduce(space, ranks, sums, sums, Reduction::sum);
  hand_over(tree, gradients, workload.tensors);
  const auto count = static_cast<float>(times.microbatches);
  for (const float* expected = sums.data(); const Vector<const float>& total : tree.all_reduce()) {
    times.wrong += count_far_off(total, expected, count * count * 1e-7F);
    expected += total.size();
  }
  times.mean_sent_bytes = ranks.all_reduce(tree.sent_bytes(), Reduction::sum) / ranks.size();
  times.most_sent_bytes = ranks.all_reduce(tree.sent_bytes(), Reduction::max);
  times.most_memory_bytes = ranks.all_reduce(tree.memory_bytes(), Reduction::max);
}

void time_adamw(const Communicator& ranks, const DenseWorkload& workload,
                const Vector<float>& gradients, DenseTimes& times) {
  const Vector<float> weights = random_values<float>(std::ssize(gradients), 0);
  std::vector<Parameter> parameters;
  parameters.reserve(static_cast<std::size_t>(workload.tensors));
  for (std::int64_t tensor = 0; tensor < workload.tensors; ++tensor)
    parameters.emplace_back(std::to_string(tensor),
                            one_of_equal_slices(weights, tensor, workload.tensors));
  const GradientSumOptions sum{.microbatches = ranks.size(), .bucket_bytes = workload.bucket_bytes};
  ShardedOptimizer plain(ranks, parameters, {AdamW()}, {.sum = sum});
  ShardedOptimizer clipping(ranks, parameters, {AdamW()}, {.sum = sum, .max_norm = 1.0});
  const auto step_of = [&](ShardedOptimizer& optimizer) {
    return [&] {
      hand_over(optimizer, gradients, workload.tensors);
      optimizer.step();
    };
  };
  time_in_turn(ranks, workload, {{"adamw", step_of(plain)}, {"clipped_adamw", step_of(clipping)}},
               times);
}

void time_exact_sums(const Communicator& ranks, const DenseWorkload& workload, DenseTimes& times) {
  const std::int64_t count = std::max<std::int64_t>(workload.values / ranks.size(), 1);
  const auto seed = 2 * static_cast<std::uint64_t>(ranks.rank());
  const Vector<double> left = random_values<double>(count, seed);
  const Vector<double> right = random_values<double>(count, seed + 1);
  std::array<double, 4> results{};
  time_in_turn(
      ranks, workload,
      {{"exact_sum", [&] { results[0] = exact_sum(Space(), ranks, left); }},
       {"rounded_sum",
        [&] { results[1] = ranks.all_reduce(reduce_plainly(left, {}), Reduction::sum); }},
       {"exact_dot", [&] { results[2] = exact_dot(Space(), ranks, left, right); }},
       {"rounded_dot",
        [&] { results[3] = ranks.all_reduce(reduce_plainly(left, right), Reduction::sum); }}},
      times);
  const double error = std::abs(results[0] - results[1]) + std::abs(results[2] - results[3]);
  times.wrong += error <= 1e-12 * static_cast<double>(workload.values) ? 0 : 1;
}

/// A matrix of `ranks` x `ranks` blocks. The all-to-all moves as many bytes, each block in one
/// piece.
void time_resharding(const Communicator& ranks, const DenseWorkload& workload, DenseTimes& times) {
  const std::int64_t size = ranks.size();
  const std::int64_t block_columns = std::max<std::int64_t>(4096 / size, 1);
  const std::int64_t block_rows =
      std::max<std::int64_t>(workload.bytes / 4 / size / block_columns, 1);
  const std::int64_t count = block_rows * block_columns * size;
  const Vector<float> rows = random_values<float>(count, static_cast<std::uint64_t>(ranks.rank()));
  const Vector<float> columns = allocate<float>("weft::bench::columns", count);
  const Vector<float> back = allocate<float>("weft::bench::rows", count);
  const auto state_of = [&](const Vector<float>& values, bool has_rows) {
    const Shape whole{block_rows * size, block_columns * size};
    const Matrix<float> block(values.data(), has_rows ? block_rows : whole[0],
                              has_rows ? whole[1] : block_columns);
    const Shape offset{has_rows ? block_rows * ranks.rank() : 0,
                       has_rows ? 0 : block_columns * ranks.rank()};
    return State{{"matrix", ShardedTensor::at_offset(block, whole, offset)}};
  };
  const State by_rows = state_of(rows, true);
  State by_columns = state_of(columns, false);
  Resharder resharder(ranks, {.buffer_bytes = workload.bucket_bytes});
  time_in_turn(ranks, workload,
               {{"all_to_all", [&] { all_to_all(Space(), ranks, rows, back); }},
                {"reshard", [&] { resharder.run(by_rows, by_columns); }}},
               times);
  State by_rows_again = state_of(back, true);
  reshard(ranks, by_columns, by_rows_again);
  times.wrong += count_far_off(back, rows.data(), 0);
}

}  // namespace

DenseTimes time_dense(const Communicator& ranks, const DenseWorkload& workload) {
  DenseTimes times;
  {
    const std::int64_t part = std::max<std::int64_t>(workload.bytes / 4 / ranks.size(), 1);
    const Vector<float> gradients =
        random_values<float>(part * ranks.size(), 1 + static_cast<std::uint64_t>(ranks.rank()));
    time_tree_sum(ranks, workload, gradients, times);
    time_adamw(ranks, workload, gradients, times);
  }
  time_exact_sums(ranks, workload, times);
  time_resharding(ranks, workload, times);
  times.wrong = ranks.all_reduce(times.wrong, Reduction::sum);
  return times;
}

}  // namespace weft::app
