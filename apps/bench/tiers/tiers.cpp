#include "bench/tiers/tiers.hpp"

#include "bench/measuring.hpp"
#include "bench/tiers/parts.hpp"
#include "weft/core/views.hpp"

namespace weft::app {

void TiersBench::time(int round, const std::string& task, const std::function<void()>& work) {
  Kokkos::fence();
  const double seconds = seconds_for(ranks, work);
  if (round >= 0) times.seconds[task].push_back(seconds);
}

CheckpointsOptions TiersBench::local_options() const {
  return {.keep_last = 1, .local_dir = workload.local / "tier", .flush_every = 0};
}

void TiersBench::with_series(const Communicator& group, const CheckpointsOptions& options,
                             const std::function<void(Checkpoints&)>& work) const {
  struct Crash : std::exception {};
  try {
    Checkpoints series(group, series_folder(), options);
    work(series);
    throw Crash();
  } catch (const Crash&) {
    group.barrier();
  }
}

void TiersBench::clear() const {
  ranks.together([&] { remove_durably(workload.local / "tier"); });
  ranks.on_first_rank([&] { remove_durably(series_folder()); });
}

TiersTimes time_tiers(const Communicator& ranks, const TiersWorkload& workload) {
  TiersBench bench{ranks, workload};
  time_local_saves(bench);
  if (workload.groups.count > 1) time_restores(bench);
  time_table(bench);
  const CheckpointTimes shared = time_checkpoints(ranks, workload.matrices);
  for (const char* task : {"load", "load_columns", "raw_read"})
    bench.times.seconds[task] = shared.seconds.at(task);
  bench.times.wrong = ranks.all_reduce(bench.times.wrong, Reduction::sum) + shared.wrong;
  return bench.times;
}

}  // namespace weft::app
