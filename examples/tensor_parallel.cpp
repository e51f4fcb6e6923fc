// A weight whose rows are split over "tp", and whose optimizer state is cut again, as a flat array,
// over "dp". Run it again with more steps and another mesh, and it goes on from its checkpoint.
//
//   mpirun -n 4 tensor_parallel FOLDER STEPS dp=2,tp=2      tp divides 12

#include <cstdio>
#include <string>
#include <weft/checkpoint/series.hpp>
#include <weft/comm/collectives.hpp>

namespace {

constexpr std::int64_t rows = 12;
constexpr std::int64_t columns = 7;

/// Momentum descent on a range of the weight. Element i of the whole is drawn towards i.
void descend(const weft::Vector<float>& values, const weft::Vector<float>& momentum,
             std::int64_t first_element) {
  Kokkos::parallel_for(
      "descend", weft::Range(0, values.extent_int(0)), KOKKOS_LAMBDA(std::int64_t at) {
        const float gradient = values(at) - static_cast<float>(first_element + at);
        momentum(at) = fmaf(0.9F, momentum(at), gradient);
        values(at) = fmaf(-0.01F, momentum(at), values(at));
      });
}

void run(const weft::Mesh& mesh, const char* folder, std::int64_t steps) {
  const weft::Communicator& dp = mesh["dp"];
  const weft::Communicator& tp = mesh["tp"];
  if (rows % tp.size() != 0) throw weft::Error(weft::Error::Kind::input, "tp must divide 12");
  const weft::Shape block{rows / tp.size(), columns};
  const std::int64_t size = block[0] * block[1];
  const weft::FlatRange range{size * dp.rank() / dp.size(), size * (dp.rank() + 1) / dp.size()};

  const weft::Matrix<float> weight("weight", block[0], block[1]);
  const weft::Vector<float> momentum("momentum", range.end - range.begin);
  std::int64_t step = 0;

  using weft::ShardedTensor;
  const std::vector<weft::RankOffset> by_rows{{0, tp.rank(), tp.size()}};
  weft::State state{
      {"weight", ShardedTensor::from_rank_offsets(weight, by_rows, {.replica_id = dp.rank()})},
      {"momentum", ShardedTensor::from_rank_offsets_flat(momentum, block, by_rows, range)},
      {"step", step}};
  weft::Checkpoints checkpoints(mesh, folder, {.keep_last = 3});
  checkpoints.restore_latest(state);  // whichever mesh wrote it

  const weft::Vector<float> flat(weight.data(), size);
  const weft::Vector<float> mine(weight.data() + range.begin, momentum.size());
  const std::vector<std::int64_t> lengths = dp.all_gather(range.end - range.begin);
  while (step < steps) {
    descend(mine, momentum, tp.rank() * size + range.begin);
    weft::all_gather(weft::Space(), dp, mine, flat, lengths);
    ++step;
    if (step % 10 == 0 || step == steps) checkpoints.start_save(step, state);
    checkpoints.poll();  // lets a save finish, and throws its error
  }
  checkpoints.wait();
  if (mesh.all().rank() == 0) std::printf("saved step %lld\n", static_cast<long long>(step));
}

}  // namespace

int main(int argc, char** argv) {
  weft::Runtime runtime(argc, argv, {.catch_stop_signals = false});
  try {
    if (argc != 4)
      throw weft::Error(weft::Error::Kind::input, "usage: tensor_parallel FOLDER STEPS dp=N,tp=N");
    run({runtime, weft::parse_axes(argv[3])}, argv[1], std::stoll(argv[2]));
  } catch (const std::exception& error) {
    runtime.report_failure(error);
    return 1;
  }
}
