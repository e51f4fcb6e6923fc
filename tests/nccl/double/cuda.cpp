// The CUDA runtime: devices, memory, streams and events.

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <sstream>
#include <thread>

#include "nccl/double/state.hpp"

namespace weft::nccl_double {
namespace {

thread_local int device_of_thread = -1;

std::map<const void*, Mark>& events() {
  static auto* const marks = new std::map<const void*, Mark>;
  return *marks;
}

/// Never the same twice, so that a stale handle is known for one.
template <class Handle>
Handle new_handle() {
  static std::uintptr_t count = 0;
  return reinterpret_cast<Handle>(++count << 8U);  // NOLINT(performance-no-int-to-ptr)
}

std::vector<int> visible_gpus() {
  const std::string total = variable("NCCL_DOUBLE_GPUS");
  const int count = total.empty() ? 8 : std::stoi(total);
  std::vector<int> gpus;
  if (std::getenv("CUDA_VISIBLE_DEVICES") == nullptr) {
    while (std::ssize(gpus) < count) gpus.push_back(static_cast<int>(gpus.size()));
  }
  std::istringstream listed(variable("CUDA_VISIBLE_DEVICES"));
  for (int gpu = 0; listed >> gpu && gpu >= 0 && gpu < count; listed.ignore()) gpus.push_back(gpu);
  return gpus;
}

void advance(StreamState& stream, std::uint64_t until) {
  if (std::exchange(stream.is_advancing, true)) return;
  while (stream.finished < until && !stream.steps.empty() && stream.steps.front()()) {
    stream.steps.pop_front();
    ++stream.finished;
  }
  stream.is_advancing = false;
}

bool reach(const Mark& mark) {
  if (!mark.is_passed()) advance(*mark.stream, mark.steps());
  return mark.is_passed();
}

Mark end_of(const std::shared_ptr<StreamState>& stream) {
  stream->clock.try_emplace(stream->id, 0);
  return {stream, stream->clock};
}

cudaError_t query(const Mark& mark) {
  if (is_in_group()) return violation(cudaErrorInvalidValue, "a wait for a stream inside a group");
  const bool is_reached = reach(mark);
  if (state().gpu_has_failed) return cudaErrorIllegalAddress;
  return is_reached ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t block_on(Lock& lock, const Mark& mark) {
  cudaError_t status = cudaSuccess;
  while ((status = query(mark)) == cudaErrorNotReady) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(20));
    lock.lock();
  }
  return status;
}

cudaError_t unknown(const char* call) {
  return violation(cudaErrorInvalidResourceHandle,
                   std::string(call) + " on a handle that is not alive");
}

void serve_waiting_peers() {
  const Lock lock(state().mutex);
  bool is_awaited = false;
  for (const auto& [handle, member] : state().members) {
    if (!member->wire) continue;
    member->wire->pump();
    is_awaited = is_awaited || member->wire->has_work();
  }
  if (!is_awaited) return;
  for (const auto& [handle, stream] : state().streams) advance(*stream, UINT64_MAX);
}

}  // namespace

int current_device() {
  return device_of_thread;
}

std::string uuid_of(int device) {
  std::string uuid = "weft test gpu 0 ";
  uuid[14] = static_cast<char>('0' + visible_gpus().at(static_cast<std::size_t>(device)));
  return uuid;
}

std::shared_ptr<StreamState> stream_of(cudaStream_t handle) {
  if (handle == nullptr) state().streams.try_emplace(nullptr, std::make_shared<StreamState>());
  const auto found = state().streams.find(handle);
  return found != state().streams.end() ? found->second : nullptr;
}

Mark add_step(const std::shared_ptr<StreamState>& stream, Step step) {
  stream->steps.push_back(std::move(step));
  ++stream->clock[stream->id];
  return end_of(stream);
}

bool is_device_memory(const void* start, std::size_t bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  auto after = state().allocations.upper_bound(address);
  if (after == state().allocations.begin()) return false;
  --after;
  return address + bytes <= after->first + after->second;
}

void wait_for_device(Lock& lock, const std::string& call) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  const auto is_idle = [](const auto& stream) { return reach(end_of(stream.second)); };
  while (!std::ranges::all_of(state().streams, is_idle)) {
    if (std::chrono::steady_clock::now() > deadline) {
      return (void)violation(0, call + " behind a kernel that never ends");
    }
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    lock.lock();
  }
}

void start_progress_thread() {
  static std::once_flag once;
  std::call_once(once, [] {
    std::thread([] {
      while (true) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        serve_waiting_peers();
      }
    }).detach();
  });
}

}  // namespace weft::nccl_double

using namespace weft::nccl_double;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorNoDevice) return "no CUDA-capable device is detected";
  return error == cudaErrorIllegalAddress ? "an illegal memory access was encountered"
                                          : "a CUDA error";
}

cudaError_t cudaGetDeviceCount(int* count) {
  attach_to_kokkos();
  *count = static_cast<int>(visible_gpus().size());
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= std::ssize(visible_gpus())) return cudaErrorInvalidDevice;
  attach_to_kokkos();
  device_of_thread = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  std::strcpy(properties->name,
              "Test double");  // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
  const std::string capability = variable("NCCL_DOUBLE_CAPABILITY");
  const int number = capability.empty() ? 90 : std::stoi(capability);
  properties->major = number / 10;
  properties->minor = number % 10;
  uuid_of(device).copy(properties->uuid.bytes, sizeof properties->uuid.bytes);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  const Lock lock(state().mutex);
  *pointer = std::malloc(bytes);
  state().allocations[reinterpret_cast<std::uintptr_t>(*pointer)] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  const Lock lock(state().mutex);
  if (state().allocations.erase(reinterpret_cast<std::uintptr_t>(pointer)) == 0)
    return unknown("cudaFree");
  std::free(pointer);
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  const Lock lock(state().mutex);
  if (!stream_of(stream)) return unknown("cudaLaunchHostFunc");
  add_step(stream_of(stream), [=] { return function(data), true; });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* pointer, int value, std::size_t bytes, cudaStream_t stream) {
  const Lock lock(state().mutex);
  if (!stream_of(stream)) return unknown("cudaMemsetAsync");
  add_step(stream_of(stream), [=] { return std::memset(pointer, value, bytes), true; });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  const Lock lock(state().mutex);
  if (!stream_of(stream)) return unknown("cudaMemcpyAsync");
  if (kind != cudaMemcpyDeviceToDevice || !is_device_memory(target, bytes) ||
      !is_device_memory(source, bytes)) {
    return violation(cudaErrorInvalidValue, "a copy that is not within device memory");
  }
  add_step(stream_of(stream), [=] { return std::memcpy(target, source, bytes), true; });
  return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  *lowest = 0;
  *highest = -5;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  const Lock lock(state().mutex);
  if (flags != cudaStreamNonBlocking || current_device() < 0) {
    return violation(cudaErrorInvalidValue,
                     "a stream that is tied to the default one, or has no device");
  }
  *stream = new_handle<cudaStream_t>();
  state().streams[*stream] = std::make_shared<StreamState>();
  state().streams[*stream]->id = reinterpret_cast<std::uintptr_t>(*stream);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const Lock lock(state().mutex);
  return state().streams.erase(stream) != 0 ? cudaSuccess : unknown("cudaStreamDestroy");
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  Lock lock(state().mutex);
  return stream_of(stream) ? block_on(lock, end_of(stream_of(stream)))
                           : unknown("cudaStreamSynchronize");
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const Lock lock(state().mutex);
  const std::shared_ptr<StreamState> waiter = stream_of(stream);
  if (!waiter || !events().contains(event)) return unknown("cudaStreamWaitEvent");
  const Mark mark = events()[event];
  for (const auto& [id, steps] : mark.clock) waiter->clock[id] = std::max(waiter->clock[id], steps);
  add_step(waiter, [mark] { return reach(mark); });
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  const Lock lock(state().mutex);
  *event = new_handle<cudaEvent_t>();
  events()[*event] = {};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const Lock lock(state().mutex);
  return events().erase(event) != 0 ? cudaSuccess : unknown("cudaEventDestroy");
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Lock lock(state().mutex);
  if (!stream_of(stream) || !events().contains(event)) return unknown("cudaEventRecord");
  for (const auto& [handle, member] : state().members) {
    if (member->launch)
      return violation(cudaErrorInvalidValue, "an event recorded while a launch is in progress");
  }
  events()[event] = end_of(stream_of(stream));
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  // Before the lock, which would order the caller's accesses against those of other threads.
  if (strikes("slow") && ::gettid() != ::getpid())
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const Lock lock(state().mutex);
  if (current_device() < 0)
    return violation(cudaErrorInvalidDevice, "a query from a thread with no device");
  return events().contains(event) ? query(events()[event]) : unknown("cudaEventQuery");
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
