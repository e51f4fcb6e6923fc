#pragma once

#include <cuda_runtime_api.h>

#include <vector>

namespace weft::detail {

cudaEvent_t new_event();

/// Of the highest priority, so that a transfer is not stuck behind the kernels that it overlaps.
cudaStream_t new_stream();

void wait_for(cudaStream_t stream, cudaEvent_t event);

/// Streams that branch off another, and join it again.
class SideStreams {
 public:
  /// Later work on `waiter` comes after what `stream` now holds.
  void order_after(cudaStream_t waiter, cudaStream_t stream);

  /// One more stream, which starts after what `stream` now holds.
  cudaStream_t fork(cudaStream_t stream);

  /// Makes `stream` wait for all that have been forked, and frees them for the next fork.
  void join(cudaStream_t stream);

  void destroy() noexcept;

 private:
  cudaEvent_t event_ = new_event();
  std::vector<cudaStream_t> streams_;
  std::size_t forked_ = 0;
};

}  // namespace weft::detail
