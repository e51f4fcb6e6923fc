#include <Kokkos_Core.hpp>

#include "nccl/double/state.hpp"

namespace weft::nccl_double {
namespace {

void wait_for_default_stream() {
  cudaStreamSynchronize(nullptr);
}

void before_kernel(const char* /*name*/, std::uint32_t /*device*/, std::uint64_t* /*id*/) {
  wait_for_default_stream();
}

}  // namespace

void attach_to_kokkos() {
  namespace tools = Kokkos::Tools::Experimental;
  using Where = Kokkos_Profiling_SpaceHandle;
  static std::once_flag once;
  if (!Kokkos::is_initialized()) return;
  std::call_once(once, [] {
    tools::set_begin_parallel_for_callback(before_kernel);
    tools::set_begin_parallel_reduce_callback(before_kernel);
    tools::set_begin_parallel_scan_callback(before_kernel);
    tools::set_begin_deep_copy_callback([](Where, const char*, const void*, Where, const char*,
                                           const void*,
                                           std::uint64_t) { wait_for_default_stream(); });
    tools::set_allocate_data_callback(
        [](Where, const char*, const void* start, std::uint64_t bytes) {
          constexpr std::size_t header = 256;  // which some versions count, and some do not
          const Lock lock(state().mutex);
          state().allocations[reinterpret_cast<std::uintptr_t>(start)] = bytes + header;
        });
    // Freeing device memory waits for the device. Weft must not rely on that but for the default
    // stream, and must not be stuck in it behind an exception.
    tools::set_deallocate_data_callback([](Where, const char*, const void* start, std::uint64_t) {
      if (std::uncaught_exceptions() == 0) wait_for_default_stream();
      Lock lock(state().mutex);
      if (std::uncaught_exceptions() > 0) wait_for_device(lock, "freeing a View");
      state().allocations.erase(reinterpret_cast<std::uintptr_t>(start));
    });
  });
}

}  // namespace weft::nccl_double
