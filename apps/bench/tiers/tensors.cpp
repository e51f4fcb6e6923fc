// Local saves of plain tensors, and restoring them after a loss.

#include <chrono>
#include <thread>

#include "bench/checkpoint/matrices.hpp"
#include "bench/measuring.hpp"
#include "bench/tiers/parts.hpp"
#include "weft/comm/mpi.hpp"

namespace weft::app {
namespace {

/// The least that a save with a copy must do, without Weft.
class BareSave {
 public:
  BareSave(const TiersBench& bench, std::span<const std::byte> own)
      : ranks_(bench.ranks),
        workload_(bench.workload),
        own_(own),
        received_(touched_floats(ranks_, floats_of_source())),
        comm_(to_mpi(ranks_)) {}
  BareSave(const BareSave&) = delete;
  BareSave& operator=(const BareSave&) = delete;
  ~BareSave() { MPI_Comm_free(&comm_); }

  void run() {
    const bool has_copy = workload_.groups.count > 1;
    if (has_copy) exchange();
    ranks_.together([&] {
      std::filesystem::create_directory(folder(saves_));
      write_plainly(folder(saves_) / "own", own_);
      if (has_copy) write_plainly(folder(saves_) / "copy", received_.bytes());
      remove_durably(folder(saves_ - 1));
    });
    ++saves_;
  }

  void clear() const {
    ranks_.together([&] { remove_durably(folder(saves_ - 1)); });
  }

 private:
  [[nodiscard]] std::int64_t floats_of_source() const {
    return ranks_.all_gather(std::ssize(own_) / 4)
        .at(static_cast<std::size_t>(workload_.groups.source));
  }

  [[nodiscard]] std::filesystem::path folder(int save) const {
    return workload_.local / ("bare-" + std::to_string(save));
  }

  void exchange() const {
    constexpr std::size_t most = std::size_t{1} << 30U;  // counts are ints
    const std::span room = received_.bytes();
    std::vector<MPI_Request> requests;
    for (std::size_t at = 0; at < room.size(); at += most) {
      MPI_Irecv(&room[at], static_cast<int>(std::min(most, room.size() - at)), MPI_BYTE,
                workload_.groups.source, 0, comm_, &requests.emplace_back());
    }
    for (std::size_t at = 0; at < own_.size(); at += most) {
      MPI_Isend(&own_[at], static_cast<int>(std::min(most, own_.size() - at)), MPI_BYTE,
                workload_.groups.target, 0, comm_, &requests.emplace_back());
    }
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  }

  const Communicator& ranks_;
  const TiersWorkload& workload_;
  std::span<const std::byte> own_;
  HostFloats received_;
  MPI_Comm comm_;
  int saves_ = 0;
};

/// The seconds that this rank spends in `poll` until the save is complete, if it sleeps in between.
double seconds_in_polls(Checkpoints& series) {
  std::chrono::duration<double> spent{0};
  for (bool is_done = false; !is_done;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const auto start = std::chrono::steady_clock::now();
    is_done = series.poll();
    spent += std::chrono::steady_clock::now() - start;
  }
  return spent.count();
}

}  // namespace

void time_local_saves(TiersBench& bench) {
  const Communicator& ranks = bench.ranks;
  const CheckpointWorkload& matrices = bench.workload.matrices;
  const Shards shards = shards_of(ranks, matrices, false);
  fill(shards);
  const State state = state_of(shards, matrices.tensors);
  const HostFloats spare(touched_floats(ranks, std::ssize(shards.values)));
  BareSave bare(bench, spare.bytes());
  std::int64_t step = 0;

  bench.with_series(ranks, bench.local_options(), [&](Checkpoints& series) {
    auto& seconds = bench.times.seconds;
    for (int round = TiersBench::first_round; round < matrices.rounds; ++round) {
      bench.time(round, "copy", [&] { spare.copy_from(shards.values); });
      bench.time(round, "stall", [&] { series.start_save(++step, state); });
      const double polls = ranks.all_reduce(seconds_in_polls(series), Reduction::max);
      if (round >= 0) seconds["stall_and_polls"].push_back(seconds["stall"].back() + polls);
      bench.time(round, "bare_save", [&] { bare.run(); });
      bench.time(round, "local_save", [&] { series.save(++step, state); });
      bench.time(round, "local_async_save", [&] {
        series.start_save(++step, state);
        series.wait();
      });
    }
  });
  bench.clear();

  if (bench.workload.groups.count >= 3) {
    CheckpointsOptions options = bench.local_options();
    options.parity = true;
    bench.with_series(ranks, options, [&](Checkpoints& series) {
      for (int round = TiersBench::first_round; round < matrices.rounds; ++round) {
        bench.time(round, "bare_save_beside_parity", [&] { bare.run(); });
        bench.time(round, "parity_save", [&] { series.save(++step, state); });
      }
    });
    bench.clear();
  }
  bare.clear();
}

void time_restores(TiersBench& bench) {
  const Communicator& ranks = bench.ranks;
  const CheckpointWorkload& matrices = bench.workload.matrices;
  const bool is_lost = bench.workload.groups.is_lost;
  const Shards saved = shards_of(ranks, matrices, false);
  fill(saved);
  const Communicator side = ranks.split(is_lost ? 1 : 0, ranks.rank(), "survivors");
  const auto on_survivors = [&](const std::function<void()>& work) {
    ranks.together([&] {
      if (!is_lost) work();
    });
  };
  Shards restored{};
  on_survivors([&] { restored = shards_of(side, matrices, false); });
  State state = is_lost ? State() : state_of(restored, matrices.tensors);
  const HostFloats plain(restored.values);
  const std::filesystem::path raw = bench.workload.local / "raw";
  on_survivors([&] { write_plainly(raw, plain.bytes()); });

  // Each round saves anew, since a restore mends the loss.
  for (int round = 0; round < matrices.rounds; ++round) {
    bench.with_series(ranks, bench.local_options(), [&](Checkpoints& series) {
      series.save(round, state_of(saved, matrices.tensors));
    });
    ranks.together([&] {
      if (is_lost) remove_durably(*bench.local_options().local_dir);
    });
    on_survivors([&] {
      const double reading =
          seconds_for(side, [&] { side.together([&] { read_plainly(raw, plain.bytes()); }); });
      Kokkos::deep_copy(restored.values, -1.0F);
      bench.with_series(side, bench.local_options(), [&](Checkpoints& series) {
        bench.times.seconds["restore"].push_back(seconds_for(
            side, [&] { bench.times.wrong += series.restore_latest(state) == round ? 0 : 1; }));
      });
      bench.times.seconds["local_read"].push_back(reading);
      bench.times.wrong += count_wrong(restored);
    });
    for (const char* task : {"restore", "local_read"}) {
      std::vector<double>& seconds = bench.times.seconds[task];
      if (is_lost) seconds.push_back(0);
      seconds.back() = ranks.all_reduce(seconds.back(), Reduction::max);
    }
    bench.clear();
  }
  on_survivors([&] { remove_durably(raw); });
}

}  // namespace weft::app
