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

Routes& Router::prepare(const Plan& plan, Direction direction, std::int64_t row_bytes,
                        const std::function<void()>& check) {
  Routes* routes = nullptr;
  std::int64_t outgoing = 0;
  const std::exception_ptr failure = failure_of([&] {
    routes = &routes_of(plan);
    const Requests& requests = direction == Direction::pull ? routes->pulls : routes->pushes;
    if (!requests.are_made)
      bad_input("this plan is not for {0}; make it with `for_{0}`",
                direction == Direction::pull ? "pulls" : "pushes");
    check();
    outgoing = direction == Direction::pull ? requests.arrivals : requests.count;
    routes->request_rows.at_least(requests.count * row_bytes);
    routes->arrival_rows.at_least(requests.arrivals * row_bytes);
    if (space_is_host) space.fence();  // the last ReceivedRows may be overwritten from here on
  });
  const std::int64_t use = routes != nullptr ? 2 * routes->serial + static_cast<int>(direction) : 0;
  const auto [sent_bytes, uses, widths] =
      groups.min_max({outgoing * row_bytes, use, row_bytes}, failure);
  if (uses.differs())
    bad_input(
        "the ranks are using different plans, or in different ways; make the same calls on all");
  if (widths.differs())
    bad_input("the ranks have rows of {} and of {} bytes; give all the same", widths.min,
              widths.max);
  shared_send_buffer_ = all_to_all_.shared_send_buffer(sent_bytes.max);
  return routes_of(plan);
}

ReceivedRows Router::run(const Routes& routes, const RowTransfer& transfer, bool is_shared) {
  uses_finished_ = routes.last_use;  // an all-to-all waits for the execution space
  return all_to_all_.run(transfer, is_shared);
}

void Router::pull(Routes& routes, const std::byte* shard, std::int64_t row_bytes) {
  const Requests& pulls = routes.pulls;
  const int me = groups.shards.rank();
  const bool is_shared = shared_send_buffer_ != nullptr;
  std::byte* const send_buffer = is_shared ? shared_send_buffer_ : routes.arrival_rows.data();
  RowAddress* const outgoing = routes.outgoing.resize(pulls.arrivals);
  for (const Segment rows : around(pulls.from_all[static_cast<std::size_t>(me)], pulls.arrivals)) {
    address_rows(space, shard, row_bytes, pulls.arrived.data() + 2 * rows.offset, 2, rows.count,
                 outgoing + rows.offset);
    gather_rows(space,
                {row_bytes, outgoing, send_buffer, are_on_words(row_bytes, shard, send_buffer)},
                rows);
  }
  const ReceivedRows received = run(routes,
                                    {send_buffer, pulls.from_all, routes.request_rows.data(),
                                     pulls.to_all, row_bytes, origin_at(shard)},
                                    is_shared);
  const Grouping& grouping = pulls.groups.grouping;
  address_pulled(space, grouping, grouping.run_of(), routes.ids, row_bits_, me, received,
                 routes.addresses.resize(routes.ids));
}

void Router::pull_rounded(Routes& routes, const float* shard, int dim, ElementType wire) {
  const Requests& pulls = routes.pulls;
  const auto me = static_cast<std::size_t>(groups.shards.rank());
  const std::int64_t row_bytes = dim * size_of(wire);
  const std::int64_t wide_bytes = dim * size_of(ElementType::f32);
  const bool is_shared = shared_send_buffer_ != nullptr;
  std::byte* const send_buffer = is_shared ? shared_send_buffer_ : routes.arrival_rows.data();
  RowAddress* const sources = routes.outgoing.resize(std::max(pulls.arrivals, pulls.count));
  address_rows(space, reinterpret_cast<const std::byte*>(shard), wide_bytes, pulls.arrived.data(),
               2, pulls.arrivals, sources);
  narrow_rows(space, sources, pulls.arrivals, dim, wire, send_buffer);

  const auto own_shift = static_cast<std::uintptr_t>(
      (pulls.from_all[me].offset - pulls.to_all[me].offset) * row_bytes);
  const ReceivedRows received = run(routes,
                                    {send_buffer, pulls.from_all, routes.request_rows.data(),
                                     pulls.to_all, row_bytes, origin_at(send_buffer) + own_shift},
                                    is_shared);
  const Grouping& grouping = pulls.groups.grouping;
  address_pulled(space, grouping, nullptr, pulls.count, row_bits_, -1, received, sources);
  float* const widened = routes.widened.resize(pulls.count * dim);
  widen_rows(space, sources, pulls.count, dim, wire, widened);
  address_rows(space, reinterpret_cast<const std::byte*>(widened), wide_bytes, grouping.run_of(), 1,
               routes.ids, routes.addresses.resize(routes.ids));
}

std::byte* Router::send_buffer_for_requests(Routes& routes, std::int64_t most_bytes) {
  shared_send_buffer_ = all_to_all_.shared_send_buffer(most_bytes);
  return shared_send_buffer_ != nullptr ? shared_send_buffer_ : routes.request_rows.data();
}

const RowAddress* Router::send_along_requests(Routes& routes, std::int64_t row_bytes) {
  const Requests& pulls = routes.pulls;
  std::byte* const receive_buffer = routes.arrival_rows.data();
  if (shared_send_buffer_ == nullptr) {
    exchange(space, groups.shards, routes.request_rows.data(), pulls.to_others, receive_buffer,
             pulls.from_others, row_bytes);
    return nullptr;
  }
  const ReceivedRows received = run(routes,
                                    {shared_send_buffer_, pulls.to_all, receive_buffer,
                                     pulls.from_all, row_bytes, origin_at(receive_buffer)},
                                    true);
  address_arrivals(space, pulls.arrivals, received, routes.outgoing.resize(pulls.arrivals));
  return routes.outgoing.data();
}

void Router::push(Routes& routes, const std::byte* values, std::int64_t row_bytes) {
  const Requests& pushes = routes.pushes;
  const int me = groups.shards.rank();
  std::byte* const send_buffer =
      shared_send_buffer_ != nullptr ? shared_send_buffer_ : routes.request_rows.data();
  RowAddress* const outgoing = routes.outgoing.resize(pushes.count);
  for (const Segment rows : around(pushes.to_all[static_cast<std::size_t>(me)], pushes.count)) {
    address_rows(space, values, row_bytes, pushes.groups.grouping.order() + rows.offset, 1,
                 rows.count, outgoing + rows.offset);
    gather_rows(space,
                {row_bytes, outgoing, send_buffer, are_on_words(row_bytes, values, send_buffer)},
                rows);
  }
  const ReceivedRows received = run(routes,
                                    {send_buffer, pushes.to_all, routes.arrival_rows.data(),
                                     pushes.from_all, row_bytes, origin_at(values)},
                                    shared_send_buffer_ != nullptr);
  address_pushed(space, pushes, me, received, routes.addresses.resize(pushes.arrivals));
}

}  // namespace weft::detail
