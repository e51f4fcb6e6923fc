#include "weft/embedding/detail/routes.hpp"

#include <algorithm>
#include <numeric>

#include "weft/comm/detail/exchange.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

// Keeps positions within 32 bits, on the owner's side too.
constexpr std::int64_t max_ids = (std::int64_t{1} << 31U) - 1;

void check_count(std::int64_t count, const char* what) {
  if (count <= max_ids) return;
  bad_input("table: {} {} in one plan are over the limit of {}; use smaller steps", count, what,
            max_ids);
}

/// An id's key is owner * stride + the owner's row.
std::int64_t key_stride(const RemainderPartition& partition) {
  return partition.local_size(0);
}

/// Returns the position of the first id that is out of range, or `ids.size()` or more if none is.
std::int64_t write_keys(const Shard& shard, const Vector<const std::int64_t>& ids,
                        std::int64_t* keys) {
  const RemainderPartition partition = shard.partition;
  const std::int64_t stride = key_stride(partition);
  const std::int64_t* const values = ids.data();
  std::int64_t first_bad = 0;
  Kokkos::parallel_reduce(
      "weft::plan::keys", Range(shard.space, 0, static_cast<std::int64_t>(ids.size())),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & first) {
        const std::int64_t id = values[at];
        if (id >= 0 && id < partition.rows) {
          keys[at] = id % partition.ranks * stride + id / partition.ranks;
        } else if (at < first) {
          first = at;
        }
      },
      Kokkos::Min<std::int64_t>(first_bad));
  return first_bad;
}

/// Local. Leaves the number of requests for each owner in `sent_counts`.
void make_requests(const Shard& shard, const Vector<const std::int64_t>& ids, Routes& routes) {
  const auto count = static_cast<std::int64_t>(ids.size());
  check_count(count, "ids");
  if (const std::int64_t bad = write_keys(shard, ids, routes.by_id.prepare(count)); bad < count) {
    std::int64_t id = 0;
    copy_to_host(shard.space, &id, ids.data() + bad, 1);
    bad_input("table: id {} (at position {}) is not a row; ids run from 0 to {}", id, bad,
              shard.partition.rows - 1);
  }
  const std::int64_t ranks = shard.partition.ranks;
  const std::int64_t stride = key_stride(shard.partition);
  routes.by_id.sort(shard.space, ranks * stride);

  const std::int64_t runs = routes.by_id.runs();
  const std::int64_t* const keys = routes.by_id.run_keys();
  const std::int32_t* const starts = routes.by_id.starts();
  std::int64_t* const requests = routes.requests.resize(2 * runs);
  Kokkos::parallel_for(
      "weft::plan::requests", Range(shard.space, 0, runs), KOKKOS_LAMBDA(std::int64_t run) {
        requests[2 * run] = keys[run] % stride;
        requests[2 * run + 1] = starts[run + 1] - starts[run];
      });

  std::int64_t* const owner_ends = routes.owner_ends.resize(ranks);
  Kokkos::parallel_for(
      "weft::plan::owner_ends", Range(shard.space, 0, ranks), KOKKOS_LAMBDA(std::int64_t owner) {
        std::int64_t low = 0;
        for (std::int64_t high = runs; low < high;) {
          const std::int64_t middle = (low + high) / 2;
          if (keys[middle] < (owner + 1) * stride) {
            low = middle + 1;
          } else {
            high = middle;
          }
        }
        owner_ends[owner] = low;
      });
  std::vector<std::int64_t>& counts = routes.sent_counts;
  counts.resize(static_cast<std::size_t>(ranks));
  copy_to_host(shard.space, counts.data(), owner_ends, ranks);
  std::adjacent_difference(counts.begin(), counts.end(), counts.begin());
}

/// Puts segments of these lengths end to end, and returns their total.
std::int64_t lay_out(const std::vector<std::int64_t>& counts, std::vector<Segment>& segments) {
  segments.clear();
  std::int64_t total = 0;
  for (const std::int64_t count : counts) {
    segments.push_back({total, count});
    total += count;
  }
  return total;
}

/// Local. Makes room for `count` arrivals.
void expect(const Shard& shard, std::int64_t count, Arrivals& arrivals) {
  check_count(count, "requests to one rank");
  arrivals.requests.resize(2 * count);
  arrivals.payload.resize(count * shard.row_bytes());
}

/// Groups the arrivals by row, and totals the ids that each row stands for.
void total_by_row(const Shard& shard, Arrivals& arrivals) {
  const std::int64_t count = arrivals.requests.size() / 2;
  const std::int64_t* const requests = arrivals.requests.data();
  std::int64_t* const keys = arrivals.by_row.prepare(count);
  Kokkos::parallel_for(
      "weft::plan::arrival_keys", Range(shard.space, 0, count),
      KOKKOS_LAMBDA(std::int64_t arrival) { keys[arrival] = requests[2 * arrival]; });
  arrivals.by_row.sort(shard.space, key_stride(shard.partition));

  const std::int64_t runs = arrivals.by_row.runs();
  const std::int64_t* const rows = arrivals.by_row.run_keys();
  const std::int32_t* const starts = arrivals.by_row.starts();
  const std::int32_t* const order = arrivals.by_row.order();
  std::int64_t* const totals = arrivals.totals.resize(2 * runs);
  std::uint8_t* const headroom = arrivals.headroom.resize(runs);
  Kokkos::parallel_for(
      "weft::plan::totals", Range(shard.space, 0, runs), KOKKOS_LAMBDA(std::int64_t run) {
        std::int64_t ids = 0;
        for (std::int32_t at = starts[run]; at < starts[run + 1]; ++at) {
          ids += requests[2 * std::int64_t{order[at]} + 1];
        }
        totals[2 * run] = rows[run];
        totals[2 * run + 1] = ids;
        headroom[run] = static_cast<std::uint8_t>(bits_to_count(ids));
      });
}

/// Gives `count` of the arrivals, from `first` on, the headroom of their rows.
void spread_headroom(const Space& space, const Arrivals& arrivals, std::int64_t first,
                     std::int64_t count, std::uint8_t* target) {
  const std::int32_t* const run_of = arrivals.by_row.run_of();
  const std::uint8_t* const headroom = arrivals.headroom.data();
  Kokkos::parallel_for(
      "weft::plan::headroom", Range(space, 0, count),
      KOKKOS_LAMBDA(std::int64_t at) { target[at] = headroom[run_of[first + at]]; });
}

/// Makes the headroom of this rank's rows that of their ids on all replicas.
void total_over_replicas(const Shard& shard, const Communicator& replicas, Routes& routes) {
  const std::int64_t runs = routes.arrivals.by_row.runs();
  const auto copies = static_cast<std::size_t>(replicas.size());
  routes.sent_counts.assign(copies, runs);
  routes.received_counts.resize(copies);
  replicas.all_to_all(routes.sent_counts, routes.received_counts);

  Traffic& traffic = routes.replica_traffic;
  Arrivals& joined = routes.replica_arrivals;
  traffic.sent.assign(copies, {0, runs});
  shard.together([&] {
    expect(shard, lay_out(routes.received_counts, traffic.received), joined);
    routes.replica_sums.resize(runs * shard.dim);
  });
  exchange(shard.space, replicas, routes.arrivals.totals.data(), traffic.sent,
           joined.requests.data(), traffic.received, 2);
  total_by_row(shard, joined);
  const Segment own = traffic.received[static_cast<std::size_t>(replicas.rank())];
  spread_headroom(shard.space, joined, own.offset, runs, routes.arrivals.headroom.data());
}

void write_addresses(const Shard& shard, Routes& routes) {
  const std::int64_t dim = shard.dim;
  const float* const weights = shard.weights.data();
  const auto* const fetched = reinterpret_cast<const float*>(routes.request_payload.data());
  const Segment own = routes.own_requests;
  const std::int64_t* const requests = routes.requests.data();
  const std::int32_t* const request_of = routes.by_id.run_of();
  RowAddress* const of_id = routes.id_addresses.resize(routes.by_id.size());
  Kokkos::parallel_for(
      "weft::plan::id_addresses", Range(shard.space, 0, routes.by_id.size()),
      KOKKOS_LAMBDA(std::int64_t at) {
        const std::int64_t request = request_of[at];
        // Indexed, because a branch on this would be mispredicted half the time.
        const float* const places[] = {fetched, weights};
        const std::int64_t rows[] = {request, requests[2 * request]};
        const int is_own =
            static_cast<std::uint64_t>(request - own.offset) < static_cast<std::uint64_t>(own.count)
                ? 1
                : 0;
        of_id[at].values = places[is_own] + rows[is_own] * dim;
      });

  const std::int64_t arrivals = routes.arrivals.by_row.size();
  const std::int64_t* const arrived = routes.arrivals.requests.data();
  RowAddress* const of_arrival = routes.arrival_addresses.resize(arrivals);
  Kokkos::parallel_for(
      "weft::plan::arrival_addresses", Range(shard.space, 0, arrivals),
      KOKKOS_LAMBDA(std::int64_t at) { of_arrival[at].values = weights + arrived[2 * at] * dim; });
}

}  // namespace

void find_routes(const Shard& shard, const Vector<const std::int64_t>& ids, Routes& routes) {
  const Communicator& shards = shard.shards;
  Traffic& traffic = routes.traffic;
  Arrivals& arrivals = routes.arrivals;

  // A rank that fails asks for nothing, so that one agreement covers both steps.
  std::exception_ptr failure;
  try {
    make_requests(shard, ids, routes);
  } catch (...) {
    failure = std::current_exception();
    routes.sent_counts.assign(static_cast<std::size_t>(shards.size()), 0);
  }
  routes.received_counts.resize(routes.sent_counts.size());
  shards.all_to_all(routes.sent_counts, routes.received_counts);
  shard.together([&] {
    if (failure) std::rethrow_exception(failure);
    routes.request_payload.resize(lay_out(routes.sent_counts, traffic.sent) * shard.row_bytes());
    expect(shard, lay_out(routes.received_counts, traffic.received), arrivals);
  });

  exchange(shard.space, shards, routes.requests.data(), traffic.sent, arrivals.requests.data(),
           traffic.received, 2);
  total_by_row(shard, arrivals);
  if (shard.replicas) total_over_replicas(shard, *shard.replicas, routes);

  const std::int64_t count = arrivals.by_row.size();
  spread_headroom(shard.space, arrivals, 0, count, routes.arrival_headroom.resize(count));
  exchange(shard.space, shards, routes.arrival_headroom.data(), traffic.received,
           routes.request_headroom.resize(routes.by_id.runs()), traffic.sent);

  const auto me = static_cast<std::size_t>(shards.rank());
  routes.own_requests = std::exchange(traffic.sent[me], {});
  routes.own_arrivals = std::exchange(traffic.received[me], {});
  write_addresses(shard, routes);
}

}  // namespace weft::detail
