#include "weft/state/detail/device_memory.hpp"

#include <cstdlib>

#include "weft/core/detail/kernels/buffers.hpp"

namespace weft::detail {

class DeviceBuffer : public Buffer<std::byte> {
 public:
  DeviceBuffer() : Buffer("weft::state::packed") {}
};

namespace {

constexpr std::int64_t most_packed_bytes = std::int64_t{32} << 20U;

/// An array in words, with a last axis for the words of an element.
struct Words {
  int axes = 0;
  std::int64_t shape[max_axes + 1] = {};
  std::int64_t strides[max_axes + 1] = {};
};

// A thread for each word, so that the dense side is coalesced.
template <class Word>
void move_words(const Strided& array, Run run, std::byte* packed, bool gathers) {
  constexpr auto size = static_cast<std::int64_t>(sizeof(Word));
  Words words;
  for (std::size_t axis = 0; axis <= array.shape.size(); ++axis, ++words.axes) {
    const bool is_element = axis == array.shape.size();
    words.shape[axis] = is_element ? array.width / size : array.shape[axis];
    words.strides[axis] = is_element ? 1 : array.strides[axis] / size;
  }
  Word* const spread = reinterpret_cast<Word*>(array.base + array.origin);
  Word* const dense = reinterpret_cast<Word*>(packed);
  const std::int64_t first = run.first * (array.width / size);
  Kokkos::parallel_for(
      "weft::state::move", Range(Space(), 0, run.count * (array.width / size)),
      KOKKOS_LAMBDA(std::int64_t at) {
        std::int64_t offset = 0;
        std::int64_t position = first + at;
        for (int axis = words.axes - 1; axis >= 0; position /= words.shape[axis--]) {
          offset += position % words.shape[axis] * words.strides[axis];
        }
        if (gathers) {
          dense[at] = spread[offset];
        } else {
          spread[offset] = dense[at];
        }
      });
}

void move_packed(const Strided& array, Run run, std::byte* packed, bool gathers) {
  if (array.width >= 4) return move_words<std::uint32_t>(array, run, packed, gathers);
  if (array.width == 2) return move_words<std::uint16_t>(array, run, packed, gathers);
  move_words<std::uint8_t>(array, run, packed, gathers);
}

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
    if (!gathers) copy_from_host(space, packed, dense, bytes);
    move_packed(array, part, packed, gathers);
    if (gathers) copy_to_host(space, dense, packed, bytes);
    dense += bytes;
    run = {run.first + part.count, run.count - part.count};
  }
  space.fence();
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
