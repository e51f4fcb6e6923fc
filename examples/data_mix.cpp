// Iterates over a mix of two datasets. Any number of ranks sees the same samples.
//
//   mpirun -n 3 data_mix WEB CODE      token files or packed folders, from one tokenizer

#include <cstdio>
#include <weft/comm/runtime.hpp>
#include <weft/data/loader.hpp>

namespace {

/// Stands in for a training step: a sum that depends on every token, and on its place in the run.
std::uint64_t digest_of(const weft::Batch& batch) {
  const weft::Vector<const std::int64_t> ids = batch.ids();
  const std::int64_t first = batch.first_sample * batch.tokens.extent_int(1);
  std::uint64_t digest = 0;
  Kokkos::parallel_reduce(
      "digest", weft::Range(0, ids.extent_int(0)),
      KOKKOS_LAMBDA(std::int64_t at, std::uint64_t & sum) { sum += ids(at) * (first + at); },
      digest);
  return digest;
}

void run(const weft::Communicator& ranks, const char* web, const char* code) {
  const weft::Mix mix{{weft::open_tokens(ranks, {web}), 0.7},
                      {weft::open_tokens(ranks, {code}), 0.3}};
  weft::Loader loader(ranks, mix,
                      {.block_size = 65, .overlap = 1, .global_batch = 10, .steps = 50});

  std::uint64_t digest = 0;
  while (const auto batch = loader.next()) digest += digest_of(*batch);  // this rank's slice

  digest = ranks.all_reduce(digest, weft::Reduction::sum);
  if (ranks.rank() != 0) return;
  std::printf("%lld steps, digest %llu\n", static_cast<long long>(loader.step()),
              static_cast<unsigned long long>(digest));
}

}  // namespace

int main(int argc, char** argv) {
  weft::Runtime runtime(argc, argv, {.catch_stop_signals = false});
  try {
    if (argc != 3) throw weft::Error(weft::Error::Kind::input, "usage: data_mix WEB CODE");
    run(runtime.world(), argv[1], argv[2]);
  } catch (const std::exception& error) {
    runtime.report_failure(error);
    return 1;
  }
}
