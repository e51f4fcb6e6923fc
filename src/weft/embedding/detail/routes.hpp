#pragma once

#include <cstdint>
#include <vector>

#include "weft/embedding/detail/grouping.hpp"
#include "weft/embedding/detail/shard.hpp"
#include "weft/embedding/pulled_rows.hpp"

// A rank sends one *request* for each distinct id in its list to the id's owner. What an owner gets
// from all ranks, itself included, are its *arrivals*. Rows travel back along the same routes, and
// gradient sums forward. A rank's requests to itself are listed like the others, but nothing is
// ever copied for them.
namespace weft::detail {

/// Who sends how many items to whom in one exchange.
struct Traffic {
  std::vector<Segment> sent;
  std::vector<Segment> received;
};

/// Requests grouped by the row that they ask for.
struct Arrivals {
  /// Pairs: a row of the shard, and how many ids the request stands for.
  Buffer<std::int64_t> requests{"weft::plan::arrivals"};
  Grouping by_row;

  /// For each run: a pair like those above, of totals; and `bits_to_count` of that total.
  Buffer<std::int64_t> totals{"weft::plan::totals"};
  Buffer<std::uint8_t> headroom{"weft::plan::headroom"};

  /// A table row for each arrival: weights on the way out, gradient sums on the way in.
  Buffer<std::byte> payload{"weft::plan::served"};
};

/// What a Plan holds.
struct Routes {
  /// Each run is a request. They are ordered by owner, and then by the owner's row.
  Grouping by_id;
  Buffer<std::int64_t> requests{"weft::plan::requests"};
  Buffer<std::uint8_t> request_headroom{"weft::plan::headroom"};
  Buffer<std::byte> request_payload{"weft::plan::fetched"};

  Traffic traffic;  ///< Without this rank's own requests, which are:
  Segment own_requests;
  Segment own_arrivals;
  Arrivals arrivals;

  /// With replicas, each passes the totals of its arrivals on to all, as the arrivals of these.
  Traffic replica_traffic;
  Arrivals replica_arrivals;
  Buffer<std::int32_t> replica_sums{"weft::plan::replica_sums"};

  /// Where the row of each id lies after a pull, and where the row of each arrival lies.
  Buffer<RowAddress> id_addresses{"weft::plan::addresses"};
  Buffer<RowAddress> arrival_addresses{"weft::plan::addresses"};

  Buffer<float> looked_up{"weft::plan::looked_up"};

  // Scratch for making the plan.
  Buffer<std::int64_t> owner_ends{"weft::plan::owner_ends"};
  Buffer<std::uint8_t> arrival_headroom{"weft::plan::headroom"};
  std::vector<std::int64_t> sent_counts;
  std::vector<std::int64_t> received_counts;
};

/// Fills `routes` for these ids, in the buffers that it already has where they suffice. Collective.
void find_routes(const Shard& shard, const Vector<const std::int64_t>& ids, Routes& routes);

}  // namespace weft::detail
