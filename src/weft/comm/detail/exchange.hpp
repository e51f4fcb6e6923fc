#pragma once

#include "weft/comm/detail/transport.hpp"
#include "weft/core/detail/kernels.hpp"

namespace weft::detail {

void check_segments(const Communicator& comm, std::span<const Segment> segments, std::int64_t rows);
void check_rows(std::size_t sent_columns, std::size_t received_columns, bool are_adjacent);

/// Exchanges memory of `Space` over the group's data transport, ordered on `space`.
void exchange_bytes(const Space& space, const Communicator& comm,
                    const Parts<const std::byte>& sent, const Parts<std::byte>& received);

/// The route through host memory, for a transport that cannot read the device's.
void exchange_staged(const Space& space, const Communicator& comm,
                     const Parts<const std::byte>& sent, const Parts<std::byte>& received);

/// Segments count rows of `width` elements.
template <class T>
void exchange(const Space& space, const Communicator& comm, const T* sent,
              std::span<const Segment> sent_rows, T* received,
              std::span<const Segment> received_rows, std::int64_t width = 1) {
  const auto row_bytes = width * static_cast<std::int64_t>(sizeof(T));
  exchange_bytes(space, comm, {reinterpret_cast<const std::byte*>(sent), sent_rows, row_bytes},
                 {reinterpret_cast<std::byte*>(received), received_rows, row_bytes});
}

}  // namespace weft::detail
