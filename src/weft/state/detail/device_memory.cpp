#include "weft/state/detail/device_memory.hpp"

#include <cstdlib>

#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/core/detail/kernels/packing.hpp"

namespace weft::detail {

class DeviceBuffer : public Buffer<std::byte> {
 public:
  DeviceBuffer() : Buffer("weft::state::packed") {}
};

namespace {

constexpr std::int64_t most_packed_bytes = std::int64_t{32} << 20U;

}  // namespace

void move_on_device(const Strided& array, Run run, std::byte* dense, bool gathers,
                    std::shared_ptr<DeviceBuffer>& buffer) {
  const Space space;
  if (array.shape.size() == 1 && array.strides[0] == array.width) {
    std::byte* const start = array.base + array.offset_of(run.first);
    const std::int64_t bytes = run.count * array.width;
    return gathers ? copy_to_host(space, dense, start, bytes)
                   : copy_from_host(space, start, dense, bytes);
  }
  if (!buffer) buffer = std::make_shared<DeviceBuffer>();
  while (run.count > 0) {
    const Run part{run.first, std::min(run.count, most_packed_bytes / array.width)};
    const std::int64_t bytes = part.count * array.width;
    std::byte* const packed = buffer->resize(bytes);
    if (gathers) {
      pack_strided(space, strided_bytes(array, part), packed);
      copy_to_host(space, dense, packed, bytes);
    } else {
      copy_from_host(space, packed, dense, bytes);
      unpack_strided(space, packed, strided_bytes(array, part));
    }
    dense += bytes;
    run = {run.first + part.count, run.count - part.count};
  }
  wait_for_kernels(space);
}

std::shared_ptr<std::byte> allocate_staging(std::int64_t bytes, bool for_device) {
  if (for_device) {
    const auto pinned = std::make_shared<PinnedBuffer>("weft::state::staging");
    return {pinned, pinned->at_least(bytes)};
  }
  const auto size = static_cast<std::size_t>(bytes);
  const std::size_t slack = huge_page_slack(size);
  const std::shared_ptr<std::byte> memory(static_cast<std::byte*>(::operator new(size + slack)),
                                          [](std::byte* start) { ::operator delete(start); });
  std::byte* const start =
      memory.get() + (slack == 0 ? 0 : start_on_huge_pages(memory.get(), size));
  return {memory, start};  // NOLINT(performance-no-automatic-move): it shares
}

void wait_for_kernels() {
  if (Kokkos::is_initialized()) Kokkos::fence();
}

}  // namespace weft::detail
