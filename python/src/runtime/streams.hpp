#pragma once

#include <cstdint>

// The order of work on a GPU. Streams are numbered as DLPack numbers CUDA's: by their address, or 1
// for the legacy default stream. In a build for CPUs there is nothing to order.
namespace weft::python {

/// The index of the GPU that Weft's kernels run on, or -1.
int own_gpu();

std::uintptr_t own_stream();

/// PyTorch's current stream if it has started CUDA, and else the default one. Needs the GIL.
std::uintptr_t callers_stream();

/// Later work on `waiter` comes after what `stream` now holds.
void order_streams(std::uintptr_t waiter, std::uintptr_t stream);

}  // namespace weft::python
