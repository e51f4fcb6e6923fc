// How a Router moves rows.

#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/embedding/detail/lookup/gather.hpp"
#include "weft/embedding/detail/routing/router.hpp"

namespace weft::detail {
namespace {

/// `addresses[k]` becomes that of row `rows[k * step]`, or with no `rows` that of row k.
template <class Index>
void address_rows(const Space& space, const std::byte* base, std::int64_t row_bytes,
                  const Index* rows, int step, std::int64_t count, RowAddress* addresses) {
  Kokkos::parallel_for(
      "weft::exchange::outgoing", Range(space, 0, count), KOKKOS_LAMBDA(std::int64_t at) {
        addresses[at].values = base + (rows != nullptr ? rows[at * step] : at) * row_bytes;
      });
}

/// For each position of the hop's keys, or with no `request_of` for each request. The rows that
/// this rank asked of itself stay where `outgoing` has them.
void address_pulled(const Space& space, const Requests& hop, std::size_t own_rank,
                    const std::int32_t* request_of, const ReceivedRows& received,
                    const RowAddress* outgoing, Buffer<RowAddress>& target) {
  const Segment own = hop.to_all[own_rank];
  const RowAddress* const own_rows = outgoing + hop.from_all[own_rank].offset;
  RowAddress* const addresses =
      target.resize(request_of != nullptr ? hop.keys.grouping.size() : hop.count);
  Kokkos::parallel_for(
      "weft::exchange::addresses", Range(space, 0, target.size()), KOKKOS_LAMBDA(std::int64_t at) {
        const std::int64_t request = request_of != nullptr ? request_of[at] : at;
        const auto place = static_cast<std::uint64_t>(request - own.offset);
        // Masked: a host would mispredict a branch, and a GPU would put a pair on its stack.
        const std::uint64_t is_own =
            place < static_cast<std::uint64_t>(own.count) ? ~std::uint64_t{0} : 0;
        const auto here = reinterpret_cast<std::uintptr_t>(own_rows[place & is_own].values);
        const auto there = reinterpret_cast<std::uintptr_t>(
            received.address_of(received.sender_of(request), request).values);
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        addresses[at].values = reinterpret_cast<const void*>(there ^ ((there ^ here) & is_own));
      });
}

void address_pushed(const Space& space, const Requests& pushes, int own_rank,
                    const ReceivedRows& received, RowAddress* addresses) {
  const std::int32_t* const order = pushes.groups().runs.order;
  const auto me = static_cast<std::size_t>(own_rank);
  const std::int64_t own_shift = pushes.to_all[me].offset - pushes.from_all[me].offset;
  Kokkos::parallel_for(
      "weft::exchange::addresses", Range(space, 0, pushes.arrivals),
      KOKKOS_LAMBDA(std::int64_t at) {
        const int sender = received.sender_of(at);
        addresses[at] =
            received.address_of(sender, sender == own_rank ? order[at + own_shift] : at);
      });
}

/// One more than there are arrivals, since `address_pulled` reads one even if none is its own.
RowAddress* room_for_outgoing(HopBuffers& buffers, const Requests& hop) {
  return buffers.outgoing.resize(hop.arrivals + 1);
}

/// What a proxy has for other nodes in a plan of two levels, before and after merging.
std::array<std::int64_t, 2> bytes_for_other_nodes(const Routes& routes, int own_rank,
                                                  std::int64_t row_bytes) {
  const Requests& merged = routes.hops[1];
  const std::int64_t remote =
      merged.count - merged.to_all[static_cast<std::size_t>(own_rank)].count;
  // Its own rows are taken to merge as well as the others.
  const std::int64_t before = remote == 0 ? 0 : routes.hops[0].arrivals * remote / merged.count;
  return {before * row_bytes, remote * row_bytes};
}

std::uintptr_t origin_at(const void* start) {
  return reinterpret_cast<std::uintptr_t>(start);
}

}  // namespace

std::array<MinMax, 2> Router::prepare(const Plan& plan, Direction direction, std::int64_t row_bytes,
                                      const std::function<void()>& check,
                                      std::array<std::int64_t, 2> values) {
  const bool pulls = direction == Direction::pull;
  std::int64_t serial = 0;
  std::int64_t outgoing = 0;
  const std::exception_ptr failure = failure_of([&] {
    PlanState& state = use(plan);
    const Routes& routes = state.routes;
    serial = routes.serial;
    const std::span hops =
        pulls ? std::span(routes.hops.data(), routes.last_hop() + 1) : std::span(&routes.pushes, 1);
    if (!hops.front().are_made)
      bad_input("this plan is not for {0}; make it with `for_{0}`", pulls ? "pulls" : "pushes");
    check();
    outgoing = pulls ? hops.front().arrivals : hops.front().count;
    for (std::size_t hop = 0; hop < hops.size(); ++hop) {
      state.buffers.hops.at(hop).request_rows.at_least(hops[hop].count * row_bytes);
      state.buffers.hops.at(hop).arrival_rows.at_least(hops[hop].arrivals * row_bytes);
      state.buffers.hops.at(hop).outgoing.at_least(
          std::max(hops[hop].count, hops[hop].arrivals + 1));
    }
    state.buffers.addresses.at_least(pulls ? routes.ids : hops.front().arrivals);
    if (space_is_host)
      wait_for_kernels(space);  // the last ReceivedRows may be overwritten from here on
  });
  std::array<std::int64_t, 2> remote_bytes{};
  if (!failure && pulls && plan.state_->routes.levels == 2)
    remote_bytes = bytes_for_other_nodes(plan.state_->routes, groups.shards.rank(), row_bytes);
  const auto [sent_bytes, uses, widths, first, second] =
      groups.min_max({outgoing * row_bytes, 2 * serial + static_cast<int>(direction), row_bytes,
                      values[0], values[1]},
                     failure, std::span(remote_bytes).first(levels_.needs_figures() ? 2 : 0));
  if (uses.differs())
    bad_input(
        "the ranks are using different plans, or in different ways; make the same calls on all");
  if (widths.differs())
    bad_input("the ranks have rows of {} and of {} bytes; give all the same", widths.min,
              widths.max);
  levels_.observe(remote_bytes[0], remote_bytes[1]);
  wait_for_ids(*plan.state_);
  shared_send_buffer_ = all_to_all_.shared_send_buffer(sent_bytes.max);
  return {first, second};
}

ReceivedRows Router::run(PlanState& state, const RowTransfer& transfer, bool is_shared) {
  uses_finished_ = state.last_use;  // an all-to-all waits for the execution space
  return all_to_all_.run(transfer, is_shared);
}

/// Only the first hop has peers on this node.
std::byte* Router::send_buffer(PlanState& state, std::size_t hop) const {
  return hop == 0 && shared_send_buffer_ != nullptr
             ? shared_send_buffer_
             : state.buffers.hops.at(hop).arrival_rows.data();
}

/// Takes the rows that the last hop's `outgoing` points at back to those who asked, and leaves in
/// `addresses` that of each id, or of each request. With `is_packed` they are in its send buffer.
void Router::return_rows(PlanState& state, std::int64_t row_bytes, int alignment, bool is_packed,
                         bool is_for_ids) {
  const auto me = static_cast<std::size_t>(groups.shards.rank());
  for (std::size_t hop = state.routes.last_hop() + 1; hop-- > 0; is_packed = false) {
    const Requests& requests = state.routes.hops.at(hop);
    const HopBuffers& buffers = state.buffers.hops.at(hop);
    std::byte* const sent = send_buffer(state, hop);
    for (const Segment rows : around(requests.from_all[me], requests.arrivals)) {
      if (!is_packed)
        gather_rows(space, {row_bytes, buffers.outgoing.data(), sent, alignment}, rows);
    }
    const ReceivedRows received =
        run(state,
            {sent, requests.from_all, buffers.request_rows.data(), requests.to_all, row_bytes, 0},
            sent != nullptr && sent == shared_send_buffer_);
    if (hop > 0) room_for_outgoing(state.buffers.hops[0], state.routes.hops[0]);
    address_pulled(space, requests, me, hop > 0 || is_for_ids ? requests.groups().run_of : nullptr,
                   received, buffers.outgoing.data(),
                   hop > 0 ? state.buffers.hops[0].outgoing : state.buffers.addresses);
  }
}

/// Fills the last hop's `outgoing`.
RowAddress* Router::address_arrivals(PlanState& state, const std::byte* shard,
                                     std::int64_t row_bytes, const RowFinder& find) const {
  const std::size_t last = state.routes.last_hop();
  const Requests& requests = state.routes.hops.at(last);
  RowAddress* const outgoing = room_for_outgoing(state.buffers.hops.at(last), requests);
  if (is_keyed) {
    find(requests.arrived, outgoing);
  } else {
    address_rows(space, shard, row_bytes, requests.arrived.data(), 2, requests.arrivals, outgoing);
  }
  return outgoing;
}

const RowAddress* Router::pull(const Plan& plan, const std::byte* shard, std::int64_t row_bytes,
                               const RowFinder& find) {
  PlanState& state = *plan.state_;
  address_arrivals(state, shard, row_bytes, find);
  return_rows(state, row_bytes, alignment_of_rows(row_bytes, shard), false, true);
  return state.buffers.addresses.data();
}

const RowAddress* Router::pull_rounded(const Plan& plan, const float* shard, int dim,
                                       ElementType wire, const RowFinder& find) {
  PlanState& state = *plan.state_;
  const std::size_t last = state.routes.last_hop();
  const Requests& requests = state.routes.hops.at(last);
  const std::int64_t row_bytes = dim * size_of(wire);
  const std::int64_t wide_bytes = dim * size_of(ElementType::f32);
  std::byte* const narrowed = send_buffer(state, last);
  RowAddress* const outgoing =
      address_arrivals(state, reinterpret_cast<const std::byte*>(shard), wide_bytes, find);
  narrow_rows(space, outgoing, requests.arrivals, dim, wire, narrowed);
  address_rows<std::int32_t>(space, narrowed, row_bytes, nullptr, 0, requests.arrivals, outgoing);
  return_rows(state, row_bytes, alignment_of_rows(row_bytes), true, false);

  const Requests& first = state.routes.hops[0];
  Buffer<RowAddress>& addresses = state.buffers.addresses;
  float* const widened = state.buffers.widened.resize(first.count * dim);
  widen_rows(space, addresses.data(), first.count, dim, wire, widened);
  address_rows(space, reinterpret_cast<const std::byte*>(widened), wide_bytes,
               first.groups().run_of, 1, state.routes.ids, addresses.resize(state.routes.ids));
  return addresses.data();
}

const RowAddress* Router::push(const Plan& plan, const std::byte* values, std::int64_t row_bytes) {
  PlanState& state = *plan.state_;
  const Requests& pushes = state.routes.pushes;
  HopBuffers& buffers = state.buffers.hops[0];
  const int me = groups.shards.rank();
  std::byte* const sent =
      shared_send_buffer_ != nullptr ? shared_send_buffer_ : buffers.request_rows.data();
  RowAddress* const outgoing = buffers.outgoing.resize(pushes.count);
  for (const Segment rows : around(pushes.to_all[static_cast<std::size_t>(me)], pushes.count)) {
    address_rows(space, values, row_bytes, pushes.groups().runs.order + rows.offset, 1, rows.count,
                 outgoing + rows.offset);
    gather_rows(space, {row_bytes, outgoing, sent, alignment_of_rows(row_bytes, values)}, rows);
  }
  const ReceivedRows received = run(state,
                                    {sent, pushes.to_all, buffers.arrival_rows.data(),
                                     pushes.from_all, row_bytes, origin_at(values)},
                                    shared_send_buffer_ != nullptr);
  address_pushed(space, pushes, me, received, state.buffers.addresses.resize(pushes.arrivals));
  return state.buffers.addresses.data();
}

}  // namespace weft::detail
