// A Grouping's sort on CUDA. Other back ends compile none of it.

#include "weft/reshard/detail/sorting/grouping.hpp"

#ifdef KOKKOS_ENABLE_CUDA
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "weft/comm/detail/gpu/check_cuda.hpp"
#include "weft/reshard/detail/sorting/run_writer.hpp"

namespace weft::detail {
namespace {

struct EndsRun {
  RunWriter writer;

  KOKKOS_FUNCTION std::int32_t operator()(std::int32_t at) const {
    return writer.ends_run(at) ? 1 : 0;
  }
};

/// Calls `algorithm(scratch, bytes)` as CUB wants: once to learn the size of the scratch, and then
/// with it. Kokkos Tools see it as one kernel.
template <class Algorithm>
void run_cub(const char* label, Buffer<std::int32_t>& scratch, const Algorithm& algorithm) {
  std::size_t bytes = 0;
  check_cuda(algorithm(nullptr, bytes), label);
  scratch.at_least(static_cast<std::int64_t>(bytes / sizeof(std::int32_t) + 1));
  const bool has_tool = Kokkos::Profiling::profileLibraryLoaded();
  std::uint64_t kernel = 0;
  if (has_tool) Kokkos::Profiling::beginParallelFor(label, 0, &kernel);
  const cudaError_t status = algorithm(scratch.data(), bytes);
  if (has_tool) Kokkos::Profiling::endParallelFor(kernel);
  check_cuda(status, label);
}

void write_runs(const Space& space, const RunWriter& writer, const std::int32_t* numbers) {
  Kokkos::parallel_for(
      "weft::grouping::write_runs", Range(space, 0, writer.count),
      KOKKOS_LAMBDA(std::int64_t at) { writer.write(at, numbers[at]); });
}

}  // namespace

void Grouping::sort_with_cub(const Space& space, int key_bits) {
  const auto count = static_cast<int>(size());
  const std::int32_t* const positions = positions_.at_least(space, count);
  // Unsigned, so that CUB has no sign bit to think of.
  run_cub("weft::grouping::cub_sort", scratch_, [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(
        scratch, bytes, reinterpret_cast<const std::uint64_t*>(keys_.data()),
        reinterpret_cast<std::uint64_t*>(spare_keys_.data()), positions, order_.data(), count, 0,
        key_bits, space.cuda_stream());
  });
  std::swap(keys_, spare_keys_);
  const RunWriter writer{count,          keys_.data(),       order_.data(), spare_keys_.data(),
                         starts_.data(), spare_order_.data()};
  std::int32_t* const numbers = numbers_.resize(count);
  run_cub("weft::grouping::cub_scan", scratch_, [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(
        scratch, bytes, thrust::make_transform_iterator(positions, EndsRun{writer}), numbers, count,
        space.cuda_stream());
  });
  write_runs(space, writer, numbers);
}

}  // namespace weft::detail
#endif
