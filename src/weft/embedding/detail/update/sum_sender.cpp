#include "weft/embedding/detail/update/sum_sender.hpp"

#include "weft/embedding/detail/update/optimizer_state.hpp"
#include "weft/numeric/detail/sparse/sum_kernels.hpp"

namespace weft::detail {
namespace {

void address_arrivals(const Space& space, const ReceivedRows& received,
                      const Buffer<RowAddress>& target) {
  RowAddress* const addresses = target.data();
  Kokkos::parallel_for(
      "weft::exchange::addresses", Range(space, 0, target.size()), KOKKOS_LAMBDA(std::int64_t at) {
        addresses[at] = received.address_of(received.sender_of(at), at);
      });
}

}  // namespace

void SumSender::make_room(const Routes& routes, std::int64_t sum_bytes) {
  for (std::size_t hop = 0; hop <= routes.last_hop(); ++hop) {
    const Requests& requests = routes.hops.at(hop);
    hops_.at(hop).sent.resize(requests.count * sum_bytes);
    hops_.at(hop).arrived.resize(requests.arrivals * sum_bytes);
    hops_.at(hop).addresses.resize(requests.arrivals);
  }
}

std::byte* SumSender::request_sums(std::int64_t most_bytes) {
  shared_ = all_to_all_.shared_send_buffer(most_bytes);
  return shared_ != nullptr ? shared_ : hops_[0].sent.data();
}

void SumSender::send_and_update(const Shard& shard, const Routes& routes,
                                const UpdateRoutes& updates, int exponent,
                                const GradientRuns* gradients, const Meanwhile& meanwhile) {
  const Space& space = shard.router.space;
  const ShardGroups& groups = shard.router.groups;
  const auto me = static_cast<std::size_t>(groups.shards.rank());
  const std::int64_t bytes = shard.sum_bytes();
  PartialSumRuns sums{};
  for (std::size_t hop = 0; hop <= routes.last_hop(); ++hop) {
    const Requests& requests = routes.hops.at(hop);
    const Hop& buffers = hops_.at(hop);
    const bool is_last = hop == routes.last_hop();
    const bool is_shared = hop == 0 && shared_ != nullptr;
    const bool has_gradients = hop == 0 && gradients != nullptr;
    std::byte* const sent = is_shared ? shared_ : buffers.sent.data();
    const Segment own_requests = requests.to_all[me];
    const Segment own_arrivals = requests.from_all[me];
    if (hop > 0) sum_runs(space, sums, 0, requests.count, sent);
    for (const Segment runs : around(own_requests, requests.count)) {
      if (has_gradients) sum_runs(space, *gradients, runs.offset, runs.offset + runs.count, sent);
    }
    const std::uintptr_t own_origin =
        reinterpret_cast<std::uintptr_t>(sent) +
        static_cast<std::uintptr_t>((own_requests.offset - own_arrivals.offset) * bytes);
    if (!has_gradients || groups.shards.size() > 1) {
      const RowTransfer transfer{sent,  requests.to_all, buffers.arrived.data(), requests.from_all,
                                 bytes, own_origin};
      address_arrivals(space,
                       all_to_all_.run(transfer, is_shared, is_last ? meanwhile : Meanwhile()),
                       buffers.addresses);
    }
    sums = {.dim = shard.dim,
            .is_wide = shard.has_wide_sums,
            .runs = (is_last ? updates.own.by_row.groups() : routes.hops[1].groups()).runs,
            .addresses = buffers.addresses.data()};
    if (!has_gradients) continue;
    sums.own_begin = own_arrivals.offset;
    sums.own_end = own_arrivals.offset + own_arrivals.count;
    sums.own_first_run = own_requests.offset;
    sums.own = *gradients;
  }
  if (groups.replicas) {
    sum_runs(space, sums, 0, updates.own.count, updates.own_sums.data());
    exchange(space, *groups.replicas, updates.own_sums.data(), updates.to_replicas,
             updates.joined_sums.data(), updates.from_replicas, bytes);
    sums = {shard.dim, shard.has_wide_sums, updates.joined.by_row.groups().runs,
            updates.joined_sums.data()};
  }
  const RowRuns& rows = groups.replicas ? updates.joined : updates.own;
  update_shard(shard, {sums, {exponent, rows.shifts.data()}, rows.totals.data(), {}}, rows.count);
}

}  // namespace weft::detail
