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

/// The smallest power of two above every gradient of the step. Collective; the same reduction
/// carries word of bad gradients, so that a good step pays for no other agreement.
int agree_on_exponent(const Shard& shard, std::int64_t ids, const Matrix<const float>& gradients) {
  const bool fits = static_cast<std::int64_t>(gradients.extent(0)) == ids &&
                    (ids == 0 || gradients.extent_int(1) == shard.dim);
  const std::int32_t mine = fits ? largest_magnitude(shard.space, gradients.data(), ids * shard.dim)
                                 : std::numeric_limits<std::int32_t>::max();
  const std::int32_t largest = shard.largest_on_any_rank(mine);
  if (largest >= magnitude_bits(gradient_limit)) {
    shard.together([&] {
      if (!fits) {
        bad_input("table: the gradients are {} x {}; give {} x {}, a row for each id of the plan",
                  gradients.extent(0), gradients.extent(1), ids, shard.dim);
      }
      if (mine < magnitude_bits(gradient_limit)) return;
      float size = 0;
      std::memcpy(&size, &mine, sizeof size);
      fail(Error::Kind::numeric,
           "table: a gradient has size {}, and the limit is 2^32; lower the learning rate", size);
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
  const int exponent = agree_on_exponent(shard, routes.by_id.size(), gradients);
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
