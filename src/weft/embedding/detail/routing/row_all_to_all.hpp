#pragma once

#include <optional>
#include <span>
#include <vector>

#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/comm/detail/patterns/node_memory.hpp"
#include "weft/comm/detail/patterns/shard_groups.hpp"
#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/embedding/pulled_rows.hpp"

namespace weft::detail {

/// Where the rows from each rank lie after an all-to-all, in the memory of `Space`.
struct ReceivedRows {
  struct Source {
    std::uintptr_t origin;  ///< Of row 0 in the receiver's numbering, which need not exist.
    std::int64_t end;       ///< In that numbering.
  };
  const Source* sources;
  int ranks;
  std::int64_t row_bytes;

  [[nodiscard]] KOKKOS_FUNCTION RowAddress address_of(std::int64_t rank, std::int64_t row) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return {reinterpret_cast<const void*>(sources[rank].origin +
                                          static_cast<std::uintptr_t>(row * row_bytes))};
  }

  [[nodiscard]] KOKKOS_FUNCTION int sender_of(std::int64_t row) const {
    int low = 0;
    for (int count = ranks; count > 1; count -= count / 2)
      low += sources[low + count / 2 - 1].end <= row ? count / 2 : 0;
    return low;
  }
};

/// One transfer of rows. The segments include this rank's own, which does not travel.
struct RowTransfer {
  const std::byte* send_buffer;
  std::span<const Segment> sent;
  std::byte* receive_buffer;
  std::span<const Segment> received;
  std::int64_t row_bytes;
  std::uintptr_t own_origin;  ///< What the ReceivedRows gives for this rank.
};

/// Moves rows between ranks. On a host they can be packed into a send buffer that the ranks of the
/// node read directly, which saves MPI's copy.
class RowAllToAll {
 public:
  RowAllToAll(const ShardGroups& groups, const Space& space);

  /// Null if memory is not shared. All ranks give the same size, and must have finished with the
  /// last ReceivedRows. Collective.
  std::byte* shared_send_buffer(std::int64_t bytes);

  /// What came through a shared send buffer stays until that is next asked for. Collective.
  ReceivedRows run(const RowTransfer& transfer, bool is_shared, const Meanwhile& meanwhile = {});

 private:
  [[nodiscard]] std::int64_t head_bytes() const;

  Communicator ranks_;
  Communicator node_;
  Space space_;
  bool may_share_;
  std::optional<NodeMemory>
      memory_;  // for each rank the row that its rows start at, and then the send buffer
  std::int64_t capacity_ = -1;
  std::vector<Segment> sent_;
  std::vector<Segment> received_;
  std::vector<ReceivedRows::Source> host_sources_;
  Buffer<std::byte> sources_{"weft::exchange::sources"};
};

}  // namespace weft::detail
