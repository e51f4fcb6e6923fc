#include "bench/checkpoint/checkpoint.hpp"

#include <cmath>

#include "bench/checkpoint/matrices.hpp"
#include "bench/measuring.hpp"
#include "weft/checkpoint/checkpoint.hpp"

namespace weft::app {

std::int64_t side_for(std::int64_t bytes, std::int64_t tensors) {
  return std::max<std::int64_t>(
      std::llround(std::sqrt(static_cast<double>(bytes) / 4 / static_cast<double>(tensors))), 1);
}

CheckpointTimes time_checkpoints(const Communicator& ranks, const CheckpointWorkload& workload) {
  const Shards rows = shards_of(ranks, workload, false);
  const Shards columns = shards_of(ranks, workload, true);
  fill(rows);
  State by_rows = state_of(rows, workload.tensors);
  State by_columns = state_of(columns, workload.tensors);
  const HostFloats spare(touched_floats(ranks, std::ssize(rows.values)));
  const std::span plain = spare.bytes();
  const std::filesystem::path checkpoint = workload.folder / "checkpoint";
  const std::filesystem::path raw = workload.folder / ("raw-" + std::to_string(ranks.rank()));

  CheckpointTimes times;
  const auto time = [&](const char* task, const std::function<void()>& work) {
    times.seconds[task].push_back(seconds_for(ranks, work));
  };
  const auto time_bounded = [&](const char* task, const std::function<void()>& work) {
    const MemoryGrowth growth;
    time(task, work);
    times.extra_bytes = std::max(times.extra_bytes, growth.peak_bytes());
  };
  const auto remove_checkpoint = [&] { ranks.on_first_rank([&] { remove_durably(checkpoint); }); };
  CheckpointWriter background(ranks);
  background.start_save(checkpoint, by_rows);  // makes its buffer
  background.wait();
  remove_checkpoint();

  for (int round = 0; round < workload.rounds; ++round) {
    time("copy", [&] { spare.copy_from(rows.values); });
    time("async_stall", [&] { background.start_save(checkpoint, by_rows); });
    background.wait();
    remove_checkpoint();

    time("raw_write", [&] { ranks.together([&] { write_plainly(raw, plain); }); });
    time("raw_read", [&] { ranks.together([&] { read_plainly(raw, plain); }); });
    ranks.together([&] { remove_durably(raw); });

    time_bounded("save", [&] { save_checkpoint(ranks, checkpoint, by_rows); });
    Kokkos::deep_copy(rows.values, -1.0F);
    Kokkos::deep_copy(columns.values, -1.0F);
    time_bounded("load", [&] { load_checkpoint(ranks, checkpoint, by_rows); });
    time_bounded("load_columns", [&] { load_checkpoint(ranks, checkpoint, by_columns); });
    remove_checkpoint();
  }
  times.wrong = ranks.all_reduce(count_wrong(rows) + count_wrong(columns), Reduction::sum);
  times.extra_bytes = ranks.all_reduce(times.extra_bytes, Reduction::max);
  return times;
}

}  // namespace weft::app
