#include "weft/embedding/detail/transfers.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "weft/comm/detail/exchange.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/embedding/detail/row_kernels.hpp"

namespace weft::detail {
namespace {

// Below this, the squares of a row's sum cannot overflow a float in any realistic step.
constexpr float gradient_limit = 0x1p32F;

// Keeps every fixed-point unit, and its inverse, a normal float.
constexpr int min_exponent = -90;

/// What is left of [0, count) without `hole`.
std::array<Segment, 2> around(Segment hole, std::int64_t count) {
  const std::int64_t end = hole.offset + hole.count;
  return {Segment{0, hole.offset}, Segment{end, count - end}};
}

Runs runs_of(const Grouping& grouping) {
  return {grouping.starts(), grouping.order(), grouping.size()};
}

template <class T>
T* payload_as(const Buffer<std::byte>& payload) {
  return reinterpret_cast<T*>(payload.data());
}

/// Why the gradients cannot be used, judged by their shape alone.
std::optional<std::string> fault_in_shape(const Matrix<const float>& gradients, std::int64_t ids,
                                          int dim) {
  if (static_cast<std::int64_t>(gradients.extent(0)) != ids ||
      (ids > 0 && gradients.extent_int(1) != dim)) {
    return fmt::format("are {} x {}; give {} x {}, a row for each id of the plan",
                       gradients.extent(0), gradients.extent(1), ids, dim);
  }
  if (rows_are_adjacent(gradients)) return std::nullopt;
  return "have gaps between their rows; copy them to a dense View";
}

/// The smallest power of two above every gradient of the step. Collective; the same reduction
/// carries word of all that can be wrong, so that a good step pays for no other agreement.
int agree_on_exponent(const Shard& shard, std::int64_t ids, const Matrix<const float>& gradients,
                      float rate) {
  const auto fault = fault_in_shape(gradients, ids, shard.dim);
  const std::int32_t mine = fault
                                ? std::numeric_limits<std::int32_t>::max()
                                : largest_magnitude(shard.space, gradients.data(), ids * shard.dim);
  std::array<std::int32_t, 3> extremes{mine, magnitude_bits(rate), -magnitude_bits(rate)};
  shard.take_largest(extremes);
  const std::int32_t largest = extremes[0];
  if (extremes[1] != -extremes[2]) {
    bad_input("table: ranks have rates from {} to {}; give set_rate the same on all",
              from_bits(-extremes[2]), from_bits(extremes[1]));
  }
  if (largest >= magnitude_bits(gradient_limit)) {
    shard.together([&] {
      if (fault) bad_input("table: the gradients {}", *fault);
      if (mine < magnitude_bits(gradient_limit)) return;
      fail(Error::Kind::numeric,
           "table: a gradient has size {}, and the limit is 2^32; lower the learning rate",
           from_bits(mine));
    });
  }
  constexpr int mantissa_bits = 23;
  constexpr int exponent_bias = 127;
  return std::max((largest >> mantissa_bits) - exponent_bias + 1, min_exponent);
}

}  // namespace

void pull_rows(const Shard& shard, Routes& routes) {
  auto* const served = payload_as<float>(routes.arrivals.payload);
  for (const Segment rows : around(routes.own_arrivals, routes.arrivals.by_row.size())) {
    gather_rows(shard.space, {shard.dim, routes.arrival_addresses.data(), served}, rows);
  }
  exchange(shard.space, shard.shards, served, routes.traffic.received,
           payload_as<float>(routes.request_payload), routes.traffic.sent, shard.dim);
}

void push_gradients(const Shard& shard, Routes& routes, const Matrix<const float>& gradients,
                    const RowwiseAdagrad& optimizer) {
  const int exponent = agree_on_exponent(shard, routes.by_id.size(), gradients, optimizer.rate);
  const RequestSums mine{shard.dim,
                         gradients.data(),
                         runs_of(routes.by_id),
                         {exponent, routes.request_headroom.data()}};
  auto* const sent = payload_as<std::int32_t>(routes.request_payload);
  for (const Segment runs : around(routes.own_requests, routes.by_id.runs())) {
    sum_runs(shard.space, mine, runs, sent);
  }
  const Arrivals* arrivals = &routes.arrivals;
  exchange(shard.space, shard.shards, sent, routes.traffic.sent,
           payload_as<std::int32_t>(arrivals->payload), routes.traffic.received, shard.dim);
  RowSums sums{.dim = shard.dim,
               .arrived = payload_as<std::int32_t>(arrivals->payload),
               .runs = runs_of(arrivals->by_row),
               .own_begin = routes.own_arrivals.offset,
               .own_end = routes.own_arrivals.offset + routes.own_arrivals.count,
               .own_first_request = routes.own_requests.offset,
               .own = mine};

  if (shard.replicas) {
    sum_runs(shard.space, sums, {0, arrivals->by_row.runs()}, routes.replica_sums.data());
    arrivals = &routes.replica_arrivals;
    exchange(shard.space, *shard.replicas, routes.replica_sums.data(), routes.replica_traffic.sent,
             payload_as<std::int32_t>(arrivals->payload), routes.replica_traffic.received,
             shard.dim);
    sums = {shard.dim, payload_as<std::int32_t>(arrivals->payload), runs_of(arrivals->by_row)};
  }

  apply_adagrad(shard.space,
                {.sums = sums,
                 .fixed_point = {exponent, arrivals->headroom.data()},
                 .rows = arrivals->by_row.run_keys(),
                 .weights = shard.weights.data(),
                 .squares = shard.squares.data(),
                 .rate = optimizer.rate,
                 .epsilon = optimizer.epsilon},
                arrivals->by_row.runs());
}

}  // namespace weft::detail
