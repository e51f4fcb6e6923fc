#include "weft/comm/detail/nccl/streams.hpp"

#include "weft/comm/detail/gpu/check_cuda.hpp"

namespace weft::detail {

cudaEvent_t new_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate");
  return event;
}

cudaStream_t new_stream() {
  int lowest = 0;
  int highest = 0;
  check_cuda(cudaDeviceGetStreamPriorityRange(&lowest, &highest),
             "cudaDeviceGetStreamPriorityRange");
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest),
             "cudaStreamCreate");
  return stream;
}

void wait_for(cudaStream_t stream, cudaEvent_t event) {
  check_cuda(cudaStreamWaitEvent(stream, event, 0), "cudaStreamWaitEvent");
}

// A wait takes the event as it is then, so one serves for all.
void SideStreams::order_after(cudaStream_t waiter, cudaStream_t stream) {
  check_cuda(cudaEventRecord(event_, stream), "cudaEventRecord");
  wait_for(waiter, event_);
}

cudaStream_t SideStreams::fork(cudaStream_t stream) {
  if (forked_ == streams_.size()) streams_.push_back(new_stream());
  order_after(streams_[forked_], stream);
  return streams_[forked_++];
}

void SideStreams::join(cudaStream_t stream) {
  for (; forked_ > 0; --forked_) order_after(stream, streams_[forked_ - 1]);
}

void SideStreams::destroy() noexcept {
  for (cudaStream_t stream : streams_) cudaStreamDestroy(stream);
  cudaEventDestroy(event_);
}

}  // namespace weft::detail
