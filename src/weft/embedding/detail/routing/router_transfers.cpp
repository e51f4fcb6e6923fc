// How a Router moves rows.

#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/embedding/detail/lookup/gather.hpp"
#include "weft/embedding/detail/routing/router.hpp"

namespace weft::detail {
namespace {

/// `addresses[k]` becomes that of row `rows[k * step]`.
template <class Index>
void address_rows(const Space& space, const std::byte* base, std::int64_t row_bytes,
                  const Index* rows, int step, std::int64_t count, RowAddress* addresses) {
  Kokkos::parallel_for(
      "weft::exchange::outgoing", Range(space, 0, count), KOKKOS_LAMBDA(std::int64_t at) {
        addresses[at].values = base + rows[at * step] * row_bytes;
      });
}

/// For each id, or with no `request_of` for each request. Those of `own_rank` are found by their
/// row.
void address_pulled(const Space& space, const Grouping& grouping, const std::int32_t* request_of,
                    std::int64_t count, int row_bits, int own_rank, const ReceivedRows& received,
                    RowAddress* addresses) {
  const std::int64_t* const keys = grouping.run_keys();
  Kokkos::parallel_for(
      "weft::exchange::addresses", Range(space, 0, count), KOKKOS_LAMBDA(std::int64_t at) {
        const std::int64_t request = request_of != nullptr ? request_of[at] : at;
        const std::int64_t owner = keys[request] >> row_bits;
        // Masked: a host would mispredict a branch, and a GPU would put a pair on its stack.
        const std::int64_t is_own = owner == own_rank ? -1 : 0;
        const std::int64_t own_row = keys[request] - (owner << row_bits);
        addresses[at] = received.address_of(owner, request + ((own_row - request) & is_own));
      });
}

void address_pushed(const Space& space, const Requests& pushes, int own_rank,
                    const ReceivedRows& received, RowAddress* addresses) {
  const std::int32_t* const order = pushes.groups.grouping.order();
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

void address_arrivals(const Space& space, std::int64_t count, const ReceivedRows& received,
                      RowAddress* addresses) {
  Kokkos::parallel_for(
      "weft::exchange::addresses", Range(space, 0, count), KOKKOS_LAMBDA(std::int64_t at) {
        addresses[at] = received.address_of(received.sender_of(at), at);
      });
}

std::uintptr_t origin_at(const void* start) {
  return reinterpret_cast<std::uintptr_t>(start);
}

}  // namespace

void Router::prepare(const Plan& plan, Direction direction, std::int64_t row_bytes,
                     const std::function<void()>& check) {
  std::int64_t serial = 0;
  std::int64_t outgoing = 0;
  const std::exception_ptr failure = failure_of([&] {
    PlanState& state = use(plan);
    serial = state.routes.serial;
    const Requests& requests =
        direction == Direction::pull ? state.routes.pulls : state.routes.pushes;
    if (!requests.are_made)
      bad_input("this plan is not for {0}; make it with `for_{0}`",
                direction == Direction::pull ? "pulls" : "pushes");
    check();
    outgoing = direction == Direction::pull ? requests.arrivals : requests.count;
    state.buffers.request_rows.at_least(requests.count * row_bytes);
    state.buffers.arrival_rows.at_least(requests.arrivals * row_bytes);
    if (space_is_host) space.fence();  // the last ReceivedRows may be overwritten from here on
  });
  const auto [sent_bytes, uses, widths] = groups.min_max(
      {outgoing * row_bytes, 2 * serial + static_cast<int>(direction), row_bytes}, failure);
  if (uses.differs())
    bad_input(
        "the ranks are using different plans, or in different ways; make the same calls on all");
  if (widths.differs())
    bad_input("the ranks have rows of {} and of {} bytes; give all the same", widths.min,
              widths.max);
  shared_send_buffer_ = all_to_all_.shared_send_buffer(sent_bytes.max);
}

ReceivedRows Router::run(const Plan& plan, const RowTransfer& transfer, bool is_shared) {
  uses_finished_ = plan.state_->last_use;  // an all-to-all waits for the execution space
  return all_to_all_.run(transfer, is_shared);
}

const RowAddress* Router::pull(const Plan& plan, const std::byte* shard, std::int64_t row_bytes) {
  const Routes& routes = plan.state_->routes;
  TransferBuffers& buffers = plan.state_->buffers;
  const Requests& pulls = routes.pulls;
  const int me = groups.shards.rank();
  const bool is_shared = shared_send_buffer_ != nullptr;
  std::byte* const send_buffer = is_shared ? shared_send_buffer_ : buffers.arrival_rows.data();
  RowAddress* const outgoing = buffers.outgoing.resize(pulls.arrivals);
  for (const Segment rows : around(pulls.from_all[static_cast<std::size_t>(me)], pulls.arrivals)) {
    address_rows(space, shard, row_bytes, pulls.arrived.data() + 2 * rows.offset, 2, rows.count,
                 outgoing + rows.offset);
    gather_rows(space,
                {row_bytes, outgoing, send_buffer, are_on_words(row_bytes, shard, send_buffer)},
                rows);
  }
  const ReceivedRows received = run(plan,
                                    {send_buffer, pulls.from_all, buffers.request_rows.data(),
                                     pulls.to_all, row_bytes, origin_at(shard)},
                                    is_shared);
  const Grouping& grouping = pulls.groups.grouping;
  address_pulled(space, grouping, grouping.run_of(), routes.ids, row_bits_, me, received,
                 buffers.addresses.resize(routes.ids));
  return buffers.addresses.data();
}

const RowAddress* Router::pull_rounded(const Plan& plan, const float* shard, int dim,
                                       ElementType wire) {
  const Routes& routes = plan.state_->routes;
  TransferBuffers& buffers = plan.state_->buffers;
  const Requests& pulls = routes.pulls;
  const auto me = static_cast<std::size_t>(groups.shards.rank());
  const std::int64_t row_bytes = dim * size_of(wire);
  const std::int64_t wide_bytes = dim * size_of(ElementType::f32);
  const bool is_shared = shared_send_buffer_ != nullptr;
  std::byte* const send_buffer = is_shared ? shared_send_buffer_ : buffers.arrival_rows.data();
  RowAddress* const sources = buffers.outgoing.resize(std::max(pulls.arrivals, pulls.count));
  address_rows(space, reinterpret_cast<const std::byte*>(shard), wide_bytes, pulls.arrived.data(),
               2, pulls.arrivals, sources);
  narrow_rows(space, sources, pulls.arrivals, dim, wire, send_buffer);

  const auto own_shift = static_cast<std::uintptr_t>(
      (pulls.from_all[me].offset - pulls.to_all[me].offset) * row_bytes);
  const ReceivedRows received = run(plan,
                                    {send_buffer, pulls.from_all, buffers.request_rows.data(),
                                     pulls.to_all, row_bytes, origin_at(send_buffer) + own_shift},
                                    is_shared);
  const Grouping& grouping = pulls.groups.grouping;
  address_pulled(space, grouping, nullptr, pulls.count, row_bits_, -1, received, sources);
  float* const widened = buffers.widened.resize(pulls.count * dim);
  widen_rows(space, sources, pulls.count, dim, wire, widened);
  address_rows(space, reinterpret_cast<const std::byte*>(widened), wide_bytes, grouping.run_of(), 1,
               routes.ids, buffers.addresses.resize(routes.ids));
  return buffers.addresses.data();
}

std::byte* Router::send_buffer_for_requests(const Plan& plan, std::int64_t most_bytes) {
  shared_send_buffer_ = all_to_all_.shared_send_buffer(most_bytes);
  return shared_send_buffer_ != nullptr ? shared_send_buffer_
                                        : plan.state_->buffers.request_rows.data();
}

ArrivedRows Router::send_along_requests(const Plan& plan, std::int64_t row_bytes) {
  const Requests& pulls = plan.state_->routes.pulls;
  TransferBuffers& buffers = plan.state_->buffers;
  std::byte* const receive_buffer = buffers.arrival_rows.data();
  if (shared_send_buffer_ == nullptr) {
    exchange(space, groups.shards, buffers.request_rows.data(), pulls.to_others, receive_buffer,
             pulls.from_others, row_bytes);
    return {receive_buffer, nullptr};
  }
  const ReceivedRows received = run(plan,
                                    {shared_send_buffer_, pulls.to_all, receive_buffer,
                                     pulls.from_all, row_bytes, origin_at(receive_buffer)},
                                    true);
  address_arrivals(space, pulls.arrivals, received, buffers.outgoing.resize(pulls.arrivals));
  return {receive_buffer, buffers.outgoing.data()};
}

const RowAddress* Router::push(const Plan& plan, const std::byte* values, std::int64_t row_bytes) {
  const Requests& pushes = plan.state_->routes.pushes;
  TransferBuffers& buffers = plan.state_->buffers;
  const int me = groups.shards.rank();
  std::byte* const send_buffer =
      shared_send_buffer_ != nullptr ? shared_send_buffer_ : buffers.request_rows.data();
  RowAddress* const outgoing = buffers.outgoing.resize(pushes.count);
  for (const Segment rows : around(pushes.to_all[static_cast<std::size_t>(me)], pushes.count)) {
    address_rows(space, values, row_bytes, pushes.groups.grouping.order() + rows.offset, 1,
                 rows.count, outgoing + rows.offset);
    gather_rows(space,
                {row_bytes, outgoing, send_buffer, are_on_words(row_bytes, values, send_buffer)},
                rows);
  }
  const ReceivedRows received = run(plan,
                                    {send_buffer, pushes.to_all, buffers.arrival_rows.data(),
                                     pushes.from_all, row_bytes, origin_at(values)},
                                    shared_send_buffer_ != nullptr);
  address_pushed(space, pushes, me, received, buffers.addresses.resize(pushes.arrivals));
  return buffers.addresses.data();
}

}  // namespace weft::detail
