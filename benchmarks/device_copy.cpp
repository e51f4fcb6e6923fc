// Times plain copies of BYTES within the memory of `Space`, and to and from the host. It prints the
// median seconds of each as JSON, with the number of GPUs.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include "weft/comm/runtime.hpp"
#include "weft/core/views.hpp"

namespace {

#ifdef KOKKOS_ENABLE_CUDA
using HostBytes = Kokkos::View<char*, Kokkos::LayoutRight, Kokkos::CudaHostPinnedSpace>;
#else
using HostBytes = Kokkos::View<char*, Kokkos::LayoutRight, Kokkos::HostSpace>;
#endif

int visible_gpus() {
  int count = 0;  // NOLINT(misc-const-correctness): with CUDA
#ifdef KOKKOS_ENABLE_CUDA
  cudaGetDeviceCount(&count);
#endif
  return count;
}

template <class Target, class Source>
double median_seconds(const Target& target, const Source& source) {
  std::vector<double> seconds;
  for (int round = 0; round < 11; ++round) {
    const auto start = std::chrono::steady_clock::now();
    Kokkos::deep_copy(weft::Space(), target, source);
    weft::Space().fence();
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(seconds.begin(), seconds.end());
  return seconds[seconds.size() / 2];
}

}  // namespace

int main(int argc, char** argv) try {
  const weft::Runtime runtime(argc, argv, {.catch_stop_signals = false});
  const std::size_t bytes = std::stoull(argc == 2 ? argv[1] : "");
  const weft::Vector<char> first("weft::bench::first", bytes);
  const weft::Vector<char> second("weft::bench::second", bytes);
  const HostBytes host("weft::bench::host", bytes);
  std::printf("{\"gpus\":%d,\"within\":%g,\"to_host\":%g,\"from_host\":%g}\n", visible_gpus(),
              median_seconds(second, first), median_seconds(host, first),
              median_seconds(first, host));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "Usage: device_copy BYTES (%s)\n", error.what());
  return 1;
}
