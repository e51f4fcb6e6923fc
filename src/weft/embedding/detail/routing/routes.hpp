#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/comm/request.hpp"
#include "weft/core/detail/kernels/row_address.hpp"
#include "weft/embedding/detail/routing/keys.hpp"

// For a pull, a rank sends one *request* for each distinct id in its list to the id's owner. What
// an owner gets from all ranks, itself included, are its *arrivals*. Rows travel back along the
// same routes, and a table's gradient sums forward. For a push, every id is a request. A rank's
// requests to itself are listed like the others, but no rows are ever sent for them.
//
// With two levels, a pull has two *hops*. The first takes each request to its owner's proxy on the
// same node. That merges its arrivals into one request for each row, and the second takes those to
// the owners. So a row and its sum each cross the network once for a node.
namespace weft::detail {

/// What is left of [0, count) without `hole`.
inline std::array<Segment, 2> around(Segment hole, std::int64_t count) {
  const std::int64_t end = hole.offset + hole.count;
  return {Segment{0, hole.offset}, Segment{end, count - end}};
}

/// The requests of one kind, at both of their ends.
struct Requests {
  bool are_made = false;
  KeyGroups keys;
  std::vector<std::int64_t> counts;  ///< By rank.
  std::int64_t count = 0;
  std::int64_t arrivals = 0;
  std::vector<std::int64_t> arrival_counts;

  /// By rank, with and without this rank's own.
  std::vector<Segment> to_all;
  std::vector<Segment> from_all;
  std::vector<Segment> to_others;
  std::vector<Segment> from_others;

  /// For a pull, pairs: a key, or on the last hop a row of the shard, and how many ids the request
  /// stands for. A keyed table has a hash in place of either. For a push, ids.
  Buffer<std::int64_t> sent{"weft::plan::requests"};
  Buffer<std::int64_t> arrived{"weft::plan::arrivals"};
  Request transfer;

  [[nodiscard]] Groups groups() const { return keys.grouping.groups(); }
};

/// Who asks whom for what. The Router makes them, and nothing changes them while their Plan lives.
struct Routes {
  std::int64_t serial = 0;  ///< The same on all ranks.
  std::int64_t ids = 0;
  int levels = 1;
  std::array<Requests, 2> hops;  ///< Of a pull; as many as there are levels.
  Requests pushes;

  [[nodiscard]] std::size_t last_hop() const { return static_cast<std::size_t>(levels - 1); }
};

/// For moving rows along one hop.
struct HopBuffers {
  /// A row for each request, and for each arrival of the kind that was last used.
  Buffer<std::byte> request_rows{"weft::plan::request_rows"};
  Buffer<std::byte> arrival_rows{"weft::plan::arrival_rows"};

  /// Where each row that leaves lies.
  Buffer<RowAddress> outgoing{"weft::plan::addresses"};
};

/// The Router's.
struct TransferBuffers {
  std::array<HopBuffers, 2> hops;                         ///< A push uses the first.
  Buffer<RowAddress> addresses{"weft::plan::addresses"};  ///< Of each row of the last result.
  Buffer<float> widened{"weft::plan::widened"};
};

/// The Table's, for what it returns. That is valid while the Plan lives.
struct LookupResults {
  Buffer<float> looked_up{"weft::plan::looked_up"};
  Buffer<float> pooled{"weft::plan::pooled"};
  Buffer<float> weight_gradients{"weft::plan::weight_gradients"};
};

/// What a Plan holds.
struct PlanState {
  Routes routes;
  TransferBuffers buffers;
  LookupResults results;
  std::int64_t last_use = -1;
  std::optional<Space> planned_on;  ///< Until the first use, if that is not the router's.
};

}  // namespace weft::detail
