// Saves of a table, whole and as increments, and what tracking its changed rows costs a step.

#include "weft/embedding/table.hpp"
#include "bench/checkpoint/matrices.hpp"
#include "bench/measuring.hpp"
#include "bench/tiers/parts.hpp"
#include "weft/checkpoint/writer.hpp"

namespace weft::app {
namespace {

/// This rank's part of a step that changes one row in every hundred.
class TableBatch {
 public:
  TableBatch(const Communicator& ranks, const TiersWorkload& workload)
      : stride_(std::min<std::int64_t>(workload.rows, 100)),
        first_(workload.rows / stride_ * ranks.rank() / ranks.size()),
        ids_(allocate<std::int64_t>(
            "weft::bench::ids",
            workload.rows / stride_ * (ranks.rank() + 1) / ranks.size() - first_)) {}

  /// One row at random from each run of a hundred, in an order that leaps about the table.
  void draw() {
    constexpr std::int64_t prime = 15'485'863;
    const Random random(++draws_);
    const Vector<std::int64_t> ids = ids_;
    const std::int64_t count = std::ssize(ids);
    const std::int64_t first = first_;
    const std::int64_t stride = stride_;
    Kokkos::parallel_for(
        "weft::bench::ids", Range(0, count), KOKKOS_LAMBDA(std::int64_t at) {
          const std::int64_t run = first + at * prime % count;
          const auto bits = random.bits(static_cast<std::uint64_t>(run)) >> 1U;
          ids(at) = run * stride + static_cast<std::int64_t>(bits) % stride;
        });
  }

  void step(Table& table) const {
    const Plan plan = table.plan(ids_);
    table.update(plan, table.lookup(plan));
    Kokkos::fence();
  }

 private:
  std::int64_t stride_;
  std::int64_t first_;
  Vector<std::int64_t> ids_;
  std::uint64_t draws_ = 0;
};

/// Two tables that take the same steps. Only `tracked` is saved in increments.
struct Twins {
  Twins(const Communicator& ranks, const TiersWorkload& workload)
      : plain(ranks, {.rows = workload.rows, .dim = static_cast<int>(workload.dim)},
              RowwiseAdagrad()),
        tracked(ranks, {.rows = workload.rows, .dim = static_cast<int>(workload.dim)},
                RowwiseAdagrad()),
        batch(ranks, workload) {
    plain.describe(plain_state, "table");
    tracked.describe(tracked_state, "table");
  }

  void step() {
    batch.draw();
    batch.step(plain);
    batch.step(tracked);
  }

  Table plain;
  Table tracked;
  TableBatch batch;
  State plain_state;
  State tracked_state;
};

std::int64_t count_different(const Matrix<float>& left, const Matrix<float>& right) {
  std::int64_t different = 0;
  Kokkos::parallel_reduce(
      "weft::bench::check", Range(0, static_cast<std::int64_t>(left.size())),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & sum) {
        sum += left.data()[at] != right.data()[at] ? 1 : 0;
      },
      different);
  return different;
}

double bytes_in(const Communicator& ranks, const std::filesystem::path& folder) {
  double bytes = 0;
  ranks.on_first_rank([&] {
    for (const auto& entry : std::filesystem::directory_iterator(folder))
      bytes += static_cast<double>(entry.file_size());
  });
  return ranks.all_reduce(bytes, Reduction::max);
}

void time_steps(TiersBench& bench, Twins& twins, const std::string& suffix) {
  constexpr int steps_in_a_round = 20;
  const int steps = steps_in_a_round * bench.workload.matrices.rounds;
  for (int step = TiersBench::first_round; step < steps; ++step) {
    twins.batch.draw();
    // They take turns to go first, since the second finds the ids in the cache.
    for (const bool is_tracked : {step % 2 == 0, step % 2 != 0}) {
      bench.time(step, (is_tracked ? "tracked_step" : "step") + suffix,
                 [&] { twins.batch.step(is_tracked ? twins.tracked : twins.plain); });
    }
  }
}

void time_table_stalls(TiersBench& bench, Twins& twins) {
  const Communicator& ranks = bench.ranks;
  const TiersWorkload& workload = bench.workload;
  const std::int64_t own_rows = (workload.rows + ranks.size() - 1 - ranks.rank()) / ranks.size();
  const Vector<float> values = touched_floats(ranks, own_rows * (workload.dim + 1));
  const HostFloats spare(touched_floats(ranks, std::ssize(values)));
  bench.with_series(ranks, bench.local_options(), [&](Checkpoints& series) {
    std::int64_t step = 0;
    for (int round = TiersBench::first_round; round < workload.matrices.rounds; ++round) {
      bench.time(round, "table_copy", [&] { spare.copy_from(values); });
      bench.time(round, "table_stall", [&] { series.start_save(++step, twins.plain_state); });
      series.wait();
    }
  });
  bench.clear();
}

void time_increments(TiersBench& bench, Twins& twins, Checkpoints& series) {
  const Communicator& ranks = bench.ranks;
  const std::filesystem::path whole = bench.workload.matrices.folder / "whole";
  CheckpointWriter writer(ranks);
  // The round before the first saves the base.
  for (int round = -1; round < bench.workload.matrices.rounds; ++round) {
    twins.step();
    bench.time(round, "increment", [&] { series.save(round + 1, twins.tracked_state); });
    bench.time(round, "full_save", [&] { writer.save(whole, twins.plain_state); });
    if (round >= 0) {
      bench.times.bytes["increment"].push_back(bytes_in(ranks, series.path_of(round + 1)));
      bench.times.bytes["full_save"].push_back(bytes_in(ranks, whole));
    }
    ranks.on_first_rank([&] { remove_durably(whole); });
  }
}

/// The chain must bring back the weights, and the optimizer's state, which shows in the next step.
std::int64_t count_wrongly_restored(Twins& twins, Checkpoints& series) {
  twins.batch.step(twins.tracked);
  Kokkos::deep_copy(twins.tracked.local_weights(), -1.0F);
  series.restore_latest(twins.tracked_state);
  twins.batch.step(twins.plain);
  twins.batch.step(twins.tracked);
  return count_different(twins.plain.local_weights(), twins.tracked.local_weights());
}

}  // namespace

void time_table(TiersBench& bench) {
  Twins twins(bench.ranks, bench.workload);
  time_table_stalls(bench, twins);
  time_steps(bench, twins, "_before");
  // Neither kind of save is to pay for removing an old one.
  const CheckpointsOptions options{.keep_last = 0, .local_dir = "", .incremental = true};
  bench.with_series(bench.ranks, options, [&](Checkpoints& series) {
    time_increments(bench, twins, series);
    bench.times.wrong += count_wrongly_restored(twins, series);
    // Tracking starts afresh from a save, whatever the restore did to it.
    series.save(bench.workload.matrices.rounds + 1, twins.tracked_state);
    time_steps(bench, twins, "");
  });
  bench.clear();
}

}  // namespace weft::app
