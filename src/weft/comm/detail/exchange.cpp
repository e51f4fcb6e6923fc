#include "weft/comm/detail/exchange.hpp"

#include <algorithm>

#include "weft/comm/detail/group.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

Stream stream_of([[maybe_unused]] const Space& space) {
#ifdef KOKKOS_ENABLE_CUDA
  return space.cuda_stream();
#else
  return nullptr;
#endif
}

/// Room for the same segments, end to end.
template <class Byte>
Parts<std::byte> mirror(const Parts<Byte>& parts, Group::Staging& staging) {
  std::int64_t end = 0;
  staging.segments.clear();
  for (const Segment& segment : parts.segments) {
    staging.segments.push_back({end, segment.count});
    end += segment.count;
  }
  staging.bytes.resize(
      std::max(staging.bytes.size(), static_cast<std::size_t>(end * parts.element_bytes)));
  return {staging.bytes.data(), staging.segments, parts.element_bytes};
}

}  // namespace

void check_segments(const Communicator& comm, std::span<const Segment> segments,
                    std::int64_t rows) {
  if (std::ssize(segments) != comm.size()) {
    bad_input("all_to_all: got {} segments; give one for each of the {} ranks of group '{}'",
              segments.size(), comm.size(), comm.name());
  }
  for (const Segment& segment : segments) {
    if (segment.offset < 0 || segment.count < 0 || segment.count > rows - segment.offset) {
      bad_input("all_to_all: {} rows from row {} do not fit in a View of {} rows", segment.count,
                segment.offset, rows);
    }
  }
}

void check_rows(std::size_t sent_columns, std::size_t received_columns, bool are_adjacent) {
  if (!are_adjacent)
    bad_input("all_to_all: a View has gaps between its rows; copy it to a dense one");
  if (sent_columns != received_columns) {
    bad_input("all_to_all: rows of {} columns cannot be received in rows of {}", sent_columns,
              received_columns);
  }
}

void exchange_bytes(const Space& space, const Communicator& comm,
                    const Parts<const std::byte>& sent, const Parts<std::byte>& received) {
  const Group& group = comm.group();
  if (!group.data->moves_device_memory()) {
    if (!space_is_host) return exchange_staged(space, comm, sent, received);
    space.fence();  // the transport reads at once what earlier kernels wrote
  }
  const auto watch = group.watch("all_to_all");
  group.data->exchange(sent, received, stream_of(space));
}

void exchange_staged(const Space& space, const Communicator& comm,
                     const Parts<const std::byte>& sent, const Parts<std::byte>& received) {
  Group& group = comm.group();
  const Parts<std::byte> host_sent = mirror(sent, group.staged_sent);
  const Parts<std::byte> host_received = mirror(received, group.staged_received);
  for (int peer = 0; peer < comm.size(); ++peer) {
    const auto part = sent.of(peer);
    if (!part.empty())
      copy_to_host(space, host_sent.of(peer).data(), part.data(), std::ssize(part));
  }
  {
    const auto watch = group.watch("all_to_all");
    group.data->exchange({host_sent.data, host_sent.segments, sent.element_bytes}, host_received,
                         nullptr);
  }
  for (int peer = 0; peer < comm.size(); ++peer) {
    const auto part = received.of(peer);
    if (part.empty()) continue;
    copy_from_host(space, part.data(), host_received.of(peer).data(), std::ssize(part));
  }
}

}  // namespace weft::detail
