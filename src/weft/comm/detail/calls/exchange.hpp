#pragma once

#include <functional>
#include <span>
#include <vector>

#include "weft/comm/detail/calls/view_calls.hpp"
#include "weft/core/detail/kernels/buffers.hpp"

namespace weft::detail {

/// Puts segments of these lengths end to end, and returns their total.
inline std::int64_t lay_out(std::span<const std::int64_t> counts, std::vector<Segment>& segments) {
  segments.clear();
  std::int64_t total = 0;
  for (const std::int64_t count : counts) {
    segments.push_back({total, count});
    total += count;
  }
  return total;
}

template <class T>
Call exchange_call(const T* sent, std::span<const Segment> sent_rows, T* received,
                   std::span<const Segment> received_rows, std::int64_t width) {
  const auto row_bytes = width * static_cast<std::int64_t>(sizeof(T));
  return {
      .operation = Operation::all_to_all_v,
      .item = item_of<T>(),
      .sent = array_in_parts(reinterpret_cast<const std::byte*>(sent), sent_rows, row_bytes),
      .received = array_in_parts(reinterpret_cast<std::byte*>(received), received_rows, row_bytes)};
}

/// Work that communicates, or nothing. It runs while a transfer is on its way, so that the two take
/// one round of messages. What it throws must be the same on all ranks.
using Meanwhile = std::function<void()>;

/// An all-to-all on bare memory of `Space`. Segments count rows of `width` elements.
template <class T>
void exchange(const Space& space, const Communicator& comm, const T* sent,
              std::span<const Segment> sent_rows, T* received,
              std::span<const Segment> received_rows, std::int64_t width = 1,
              const Meanwhile& meanwhile = {}) {
  const Call call = exchange_call(sent, sent_rows, received, received_rows, width);
  if (!meanwhile) return run(space, comm, call);
  Request transfer = start_holding(space, comm, call, nullptr);
  const std::exception_ptr failure = failure_of(meanwhile);
  transfer.wait();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace weft::detail
