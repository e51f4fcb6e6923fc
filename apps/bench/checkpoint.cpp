#include "bench/checkpoint.hpp"

#include <cstring>

#include "bench/measuring.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/core/random.hpp"
#include "weft/core/views.hpp"

namespace weft::app {
namespace {

namespace fs = std::filesystem;

/// This rank's boxes of all the tensors, end to end.
struct Shards {
  Vector<float> values;
  std::int64_t side;
  std::int64_t first_row;
  std::int64_t first_column;
  std::int64_t rows;
  std::int64_t columns;

  [[nodiscard]] KOKKOS_FUNCTION float expected(std::int64_t at) const {
    const std::int64_t row = at / (rows * columns) * side + first_row + at / columns % rows;
    return Random(0).uniform(static_cast<std::uint64_t>(row * side + first_column + at % columns));
  }
};

Shards shards_of(const Communicator& ranks, const CheckpointWorkload& workload, bool by_columns) {
  const std::int64_t side = workload.side;
  const std::int64_t first = side * ranks.rank() / ranks.size();
  const std::int64_t count = side * (ranks.rank() + 1) / ranks.size() - first;
  Vector<float> values;
  ranks.together(
      [&] { values = allocate<float>("weft::bench::tensors", workload.tensors * side * count); });
  Kokkos::deep_copy(values, 1.0F);
  return by_columns ? Shards{values, side, 0, first, side, count}
                    : Shards{values, side, first, 0, count, side};
}

State state_of(const Shards& shards, std::int64_t tensors) {
  State state;
  for (std::int64_t tensor = 0; tensor < tensors; ++tensor) {
    const Matrix<float> box(shards.values.data() + tensor * shards.rows * shards.columns,
                            static_cast<std::size_t>(shards.rows),
                            static_cast<std::size_t>(shards.columns));
    state.add("layers." + std::to_string(tensor) + ".weight",
              ShardedTensor::at_offset(box, {shards.side, shards.side},
                                       {shards.first_row, shards.first_column}));
  }
  return state;
}

void fill(const Shards& shards) {
  Kokkos::parallel_for(
      "weft::bench::fill", Range(0, std::ssize(shards.values)),
      KOKKOS_LAMBDA(std::int64_t at) { shards.values(at) = shards.expected(at); });
}

std::int64_t count_wrong(const Shards& shards) {
  std::int64_t wrong = 0;
  Kokkos::parallel_reduce(
      "weft::bench::check", Range(0, std::ssize(shards.values)),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & sum) {
        sum += shards.values(at) != shards.expected(at) ? 1 : 0;
      },
      wrong);
  return wrong;
}

}  // namespace

CheckpointTimes time_checkpoints(const Communicator& ranks, const CheckpointWorkload& workload) {
  const Shards rows = shards_of(ranks, workload, false);
  const Shards columns = shards_of(ranks, workload, true);
  fill(rows);
  State by_rows = state_of(rows, workload.tensors);
  State by_columns = state_of(columns, workload.tensors);
  const Vector<float> spare = shards_of(ranks, workload, false).values;
  const auto on_host = Kokkos::create_mirror_view(spare);
  const std::span plain(reinterpret_cast<std::byte*>(on_host.data()),
                        on_host.size() * sizeof(float));
  const fs::path checkpoint = workload.folder / "checkpoint";
  const fs::path raw = workload.folder / ("raw-" + std::to_string(ranks.rank()));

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
    time("copy", [&] {
      if constexpr (space_is_host) {
        std::memcpy(plain.data(), rows.values.data(), plain.size());
      } else {
        Kokkos::deep_copy(on_host, rows.values);
      }
    });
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
