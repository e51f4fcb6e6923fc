#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// The queue that orders an operation after earlier kernels: a `cudaStream_t`, or null on a host.
using Stream = void*;

/// One side of an exchange: an array, and the part of it that belongs to each rank.
template <class Byte>
struct Parts {
  Byte* data;
  std::span<const Segment> segments;
  std::int64_t element_bytes;

  [[nodiscard]] std::span<Byte> of(int rank) const {
    const Segment& segment = segments[static_cast<std::size_t>(rank)];
    if (segment.count == 0) return {};
    return {data + segment.offset * element_bytes,
            static_cast<std::size_t>(segment.count * element_bytes)};
  }
};

/// What a back end provides. It moves either host memory, and is done on return, or device memory,
/// and is done when the stream gets there. Sizes are 64-bit, and arguments are already checked.
class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  [[nodiscard]] virtual bool moves_device_memory() const = 0;
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  virtual std::unique_ptr<Transport> split(int colour, int key) = 0;
  virtual void barrier(Stream stream) = 0;
  virtual void broadcast(std::span<std::byte> bytes, int root, Stream stream) = 0;
  virtual void all_reduce(void* values, std::int64_t count, ElementType type, Reduction reduction,
                          Stream stream) = 0;

  /// Equal parts, one for each rank.
  virtual void all_to_all(std::span<const std::byte> sent, std::span<std::byte> received,
                          Stream stream) = 0;

  /// Parts of any size, on which both ends agree. An empty part costs nothing.
  virtual void exchange(const Parts<const std::byte>& sent, const Parts<std::byte>& received,
                        Stream stream) = 0;
};

}  // namespace weft::detail
