#include "runtime/streams.hpp"

#include "values/arguments.hpp"
#include "weft/core/views.hpp"

namespace weft::python {

#ifdef KOKKOS_ENABLE_CUDA

namespace {

constexpr std::uintptr_t legacy_stream = 1;

std::uintptr_t or_legacy(std::uintptr_t stream) {
  return stream == 0 ? legacy_stream : stream;
}

void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  throw Error(Error::Kind::internal,
              fmt::format("CUDA cannot order two streams: {}", cudaGetErrorString(status)));
}

}  // namespace

// Kokkos has not started on a node without a GPU, where checkpoints can still be read.
int own_gpu() {
  return Kokkos::is_initialized() ? Space().cuda_device() : -1;
}

std::uintptr_t own_stream() {
  return or_legacy(own_gpu() < 0 ? 0 : reinterpret_cast<std::uintptr_t>(Space().cuda_stream()));
}

std::uintptr_t callers_stream() {
  const nb::handle cuda = PyDict_GetItemString(PyImport_GetModuleDict(), "torch.cuda");
  if (own_gpu() < 0 || !cuda.is_valid() || !nb::cast<bool>(cuda.attr("is_initialized")()))
    return legacy_stream;
  return or_legacy(
      nb::cast<std::uintptr_t>(cuda.attr("current_stream")(own_gpu()).attr("cuda_stream")));
}

// DLPack's 1 and 2 are also the values of cudaStreamLegacy and cudaStreamPerThread.
void order_streams(std::uintptr_t waiter, std::uintptr_t stream) {
  if (waiter == stream) return;
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  check_cuda(cudaEventRecord(event, reinterpret_cast<cudaStream_t>(stream)));
  check_cuda(cudaStreamWaitEvent(reinterpret_cast<cudaStream_t>(waiter), event, 0));
  check_cuda(cudaEventDestroy(event));
}

#else

static_assert(space_is_host, "the Python package runs on CPUs and on CUDA");

int own_gpu() {
  return -1;
}

std::uintptr_t own_stream() {
  return 0;
}

std::uintptr_t callers_stream() {
  return 0;
}

void order_streams(std::uintptr_t /*waiter*/, std::uintptr_t /*stream*/) {}

#endif

}  // namespace weft::python
