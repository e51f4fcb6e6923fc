#pragma once

#include <cstddef>
#include <memory>

#include "weft/state/detail/strided.hpp"

// All that saving and loading need of Kokkos.
namespace weft::detail {

/// `StridedCopier`'s work on a simplified array in device memory. `buffer` is made when it is first
/// needed.
void move_on_device(const Strided& array, Run run, std::byte* dense, bool gathers,
                    std::shared_ptr<DeviceBuffer>& buffer);

/// Host memory that is not initialised: pinned if `for_device`, and else on huge pages.
std::shared_ptr<std::byte> allocate_staging(std::int64_t bytes, bool for_device);

/// Waits for the kernels on every execution space, since any of them may be using a state's memory.
void wait_for_kernels();

}  // namespace weft::detail
