#pragma once

#include <cstdint>
#include <span>

#include "weft/comm/communicator.hpp"
#include "weft/comm/detail/calls/view_calls.hpp"
#include "weft/comm/request.hpp"
#include "weft/core/views.hpp"

// Operations on Views, the same over MPI and NCCL.
//
// Each is ordered on `space` like a kernel: it sees what was put there before it, and what is put
// there after it sees its result. Fence before reading on the host. The `start_` forms see what
// came before too, and let later work overlap them until `Request::wait`.
//
// All but sends and receives are collective over `comm`. Ranks give the same count, type, root and
// reduction, all use the `start_` form or none does, and they start the operations of the groups
// that they share in one order. Sends and receives stand in that order too: on NCCL an operation
// waits for all that were started before it, and a `start_` call waits for its peers the first time
// that it needs a connection to them.
//
// Views are in the memory of `Space`, and of any size. One with gaps, such as a column, is packed
// into a buffer that the group keeps. Views may overlap only where a function says so. A row is an
// index of the first axis. A LayoutLeft View of several axes travels in column-major order, so it
// pairs only with its like, and only where rows do not matter.
//
// Any trivially copyable type can be moved. Reductions take integers of 8, 32 and 64 bits, which
// wrap around, and float, double, Float16 and BFloat16, whose rounding may depend on the back end
// and the number of ranks.
//
// A bad argument is an Error on the rank that gave it; under `CommOptions::check`, on all ranks.
namespace weft {

/// As the rank to send to or receive from: that half is left out.
inline constexpr int no_rank = -1;

/// Returns when all ranks have finished what they had put on their `space`.
inline void barrier(const Space& space, const Communicator& comm) {
  detail::run(space, comm, {.operation = detail::Operation::barrier});
}
inline Request start_barrier(const Space& space, const Communicator& comm) {
  return detail::start(space, comm, {.operation = detail::Operation::barrier});
}

/// Gives all ranks the `values` of `root`.
template <detail::MovableView Values>
void broadcast(const Space& space, const Communicator& comm, const Values& values, int root = 0) {
  detail::run(space, comm, detail::broadcast_call(comm, values, root));
}
template <detail::MovableView Values>
Request start_broadcast(const Space& space, const Communicator& comm, const Values& values,
                        int root = 0) {
  return detail::start(space, comm, detail::broadcast_call(comm, values, root), values);
}

/// Combines the ranks' `sent`, element by element, into `received` on `root`, which may be its
/// `sent`. Other ranks' `received` is ignored.
template <detail::ReducibleView Sent, detail::ReceiverOf<Sent> Received>
void reduce(const Space& space, const Communicator& comm, const Sent& sent,
            const Received& received, Reduction reduction, int root = 0) {
  detail::run(space, comm, detail::reduce_call(comm, sent, received, reduction, root));
}
template <detail::ReducibleView Sent, detail::ReceiverOf<Sent> Received>
Request start_reduce(const Space& space, const Communicator& comm, const Sent& sent,
                     const Received& received, Reduction reduction, int root = 0) {
  return detail::start(space, comm, detail::reduce_call(comm, sent, received, reduction, root),
                       sent, received);
}

/// The same onto all ranks. `received` may be `sent`.
template <detail::ReducibleView Sent, detail::ReceiverOf<Sent> Received>
void all_reduce(const Space& space, const Communicator& comm, const Sent& sent,
                const Received& received, Reduction reduction) {
  detail::run(space, comm,
              detail::call_on(detail::Operation::all_reduce, sent, received, reduction));
}
template <detail::ReducibleView Sent, detail::ReceiverOf<Sent> Received>
Request start_all_reduce(const Space& space, const Communicator& comm, const Sent& sent,
                         const Received& received, Reduction reduction) {
  return detail::start(space, comm,
                       detail::call_on(detail::Operation::all_reduce, sent, received, reduction),
                       sent, received);
}

/// Combines the ranks' `sent`, cuts the result into equal parts, and gives rank p part p.
/// `received` may be that part of `sent`.
template <detail::RowView Sent, detail::ReceiverOf<Sent> Received>
requires detail::ReducibleView<Sent>
void reduce_scatter(const Space& space, const Communicator& comm, const Sent& sent,
                    const Received& received, Reduction reduction) {
  detail::run(space, comm,
              detail::call_on(detail::Operation::reduce_scatter, sent, received, reduction));
}
template <detail::RowView Sent, detail::ReceiverOf<Sent> Received>
requires detail::ReducibleView<Sent> Request start_reduce_scatter(const Space& space,
                                                                  const Communicator& comm,
                                                                  const Sent& sent,
                                                                  const Received& received,
                                                                  Reduction reduction) {
  return detail::start(
      space, comm, detail::call_on(detail::Operation::reduce_scatter, sent, received, reduction),
      sent, received);
}

/// Puts the ranks' `sent` end to end in `received`. `sent` may be this rank's part of `received`.
template <detail::RowView Sent, detail::ReceiverOf<Sent> Received>
void all_gather(const Space& space, const Communicator& comm, const Sent& sent,
                const Received& received) {
  detail::run(space, comm, detail::call_on(detail::Operation::all_gather, sent, received));
}
template <detail::RowView Sent, detail::ReceiverOf<Sent> Received>
Request start_all_gather(const Space& space, const Communicator& comm, const Sent& sent,
                         const Received& received) {
  return detail::start(space, comm, detail::call_on(detail::Operation::all_gather, sent, received),
                       sent, received);
}

/// The same where rank p gives `rows[p]` rows.
template <detail::RowView Sent, detail::ReceiverOf<Sent> Received>
void all_gather(const Space& space, const Communicator& comm, const Sent& sent,
                const Received& received, std::span<const std::int64_t> rows) {
  detail::run(space, comm, detail::all_gather_v_call(sent, received, rows));
}
template <detail::RowView Sent, detail::ReceiverOf<Sent> Received>
Request start_all_gather(const Space& space, const Communicator& comm, const Sent& sent,
                         const Received& received, std::span<const std::int64_t> rows) {
  return detail::start(space, comm, detail::all_gather_v_call(sent, received, rows), sent,
                       received);
}

/// Cuts both Views into equal parts. Part p of `sent` goes to rank p, and part p of `received`
/// comes from it.
template <detail::RowView Sent, detail::ReceiverOf<Sent> Received>
void all_to_all(const Space& space, const Communicator& comm, const Sent& sent,
                const Received& received) {
  detail::run(space, comm, detail::call_on(detail::Operation::all_to_all, sent, received));
}
template <detail::RowView Sent, detail::ReceiverOf<Sent> Received>
Request start_all_to_all(const Space& space, const Communicator& comm, const Sent& sent,
                         const Received& received) {
  return detail::start(space, comm, detail::call_on(detail::Operation::all_to_all, sent, received),
                       sent, received);
}

/// Sends the rows `sent_rows[p]` to rank p, and puts what it sends in the rows `received_rows[p]`.
/// Both ends of a transfer give the same count. Sent rows may overlap one another.
template <detail::RowView Sent, detail::ReceiverOf<Sent> Received>
void all_to_all(const Space& space, const Communicator& comm, const Sent& sent,
                std::span<const Segment> sent_rows, const Received& received,
                std::span<const Segment> received_rows) {
  detail::run(space, comm, detail::all_to_all_v_call(sent, sent_rows, received, received_rows));
}
template <detail::RowView Sent, detail::ReceiverOf<Sent> Received>
Request start_all_to_all(const Space& space, const Communicator& comm, const Sent& sent,
                         std::span<const Segment> sent_rows, const Received& received,
                         std::span<const Segment> received_rows) {
  return detail::start(space, comm,
                       detail::all_to_all_v_call(sent, sent_rows, received, received_rows), sent,
                       received);
}

// Sends and receives involve two ranks, which give the same count and type. They match in the order
// that they were started, and a send may wait for its receive. So transfers that cross must travel
// together: use `send_receive`, or start them one after another with no other Weft call between.
// NCCL gets those as one batch, at the next call that is not a `start_send` or a `start_receive`.

template <detail::RowView Sent, detail::ReceiverOf<Sent> Received>
void send_receive(const Space& space, const Communicator& comm, const Sent& sent, int target,
                  const Received& received, int source) {
  detail::run(space, comm, detail::send_receive_call(sent, target, received, source));
}
template <detail::RowView Sent, detail::ReceiverOf<Sent> Received>
Request start_send_receive(const Space& space, const Communicator& comm, const Sent& sent,
                           int target, const Received& received, int source) {
  return detail::start(space, comm, detail::send_receive_call(sent, target, received, source), sent,
                       received);
}

template <detail::RowView Sent>
void send(const Space& space, const Communicator& comm, const Sent& sent, int target) {
  detail::run(space, comm, detail::send_call(sent, target));
}
template <detail::RowView Sent>
Request start_send(const Space& space, const Communicator& comm, const Sent& sent, int target) {
  return detail::start(space, comm, detail::send_call(sent, target), sent);
}

template <detail::RowView Received>
void receive(const Space& space, const Communicator& comm, const Received& received, int source) {
  detail::run(space, comm, detail::receive_call(received, source));
}
template <detail::RowView Received>
Request start_receive(const Space& space, const Communicator& comm, const Received& received,
                      int source) {
  return detail::start(space, comm, detail::receive_call(received, source), received);
}

}  // namespace weft
