// Pulls rows from the ranks that own them, and pushes rows back.
//
//   mpirun -n 3 push_pull

#include <cstdio>
#include <weft/comm/runtime.hpp>
#include <weft/embedding/exchange.hpp>

namespace {

constexpr std::int64_t rows = 10;

/// This rank's rows. Row i is {i, 10 i}.
weft::Matrix<float> make_shard(const weft::Partition& partition, int rank) {
  weft::Matrix<float> shard("shard", partition.local_size(rank), 2);
  Kokkos::parallel_for(
      "fill", weft::Range(0, partition.local_size(rank)), KOKKOS_LAMBDA(std::int64_t row) {
        shard(row, 0) = static_cast<float>(partition.to_global(row, rank));
        shard(row, 1) = 10 * shard(row, 0);
      });
  return shard;
}

/// 7, 0 and 7 again.
weft::Vector<std::int64_t> make_ids() {
  weft::Vector<std::int64_t> ids("ids", 3);
  Kokkos::deep_copy(ids, 7);
  Kokkos::deep_copy(Kokkos::subview(ids, 1), 0);
  return ids;
}

void run(const weft::Communicator& ranks) {
  const auto partition = weft::Partition::by_remainder(rows, ranks.size());
  const weft::Matrix<float> shard = make_shard(partition, ranks.rank());
  const weft::Vector<std::int64_t> ids = make_ids();

  weft::Exchange exchange(ranks, partition);
  const auto pulled = exchange.pull(ids, shard);   // row k is that of ids[k]
  const auto pushed = exchange.push(ids, pulled);  // by source rank; nothing is merged

  const weft::Plan plan = exchange.plan(ids);  // or plan once, and allocate nothing
  exchange.pull(plan, shard, pulled);
  exchange.push(plan, pulled, pushed.values);  // which has plan.arrivals() rows

  weft::Space().fence();
  const auto seen = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), pulled);
  const std::int64_t arrivals = ranks.all_reduce(plan.arrivals(), weft::Reduction::sum);
  if (ranks.rank() != 0) return;
  std::printf("pulled %g, %g and %g; %lld rows were pushed\n", seen(0, 1), seen(1, 1), seen(2, 1),
              static_cast<long long>(arrivals));
}

}  // namespace

int main(int argc, char** argv) {
  weft::Runtime runtime(argc, argv, {.catch_stop_signals = false});
  try {
    run(runtime.world());
  } catch (const std::exception& error) {
    runtime.report_failure(error);
    return 1;
  }
}
