#pragma once

#include <memory>
#include <tuple>
#include <type_traits>

#include "weft/comm/detail/calls/call.hpp"
#include "weft/comm/request.hpp"
#include "weft/core/views.hpp"

// From the Views of <weft/comm/collectives.hpp> to Calls, which have no types.
namespace weft::detail {

template <class View>
using ValueOf = typename View::non_const_value_type;

template <class View, class Layout>
inline constexpr bool has_layout = std::is_same_v<typename View::array_layout, Layout>;

template <class View>
inline constexpr bool is_flat = static_cast<int>(View::traits::rank) <= 1;

template <class View>
concept MovableView = Kokkos::is_view<View>::value &&
    std::is_same_v<typename View::memory_space, Space::memory_space> &&
    std::is_trivially_copy_constructible_v<ValueOf<View>>;

/// Its elements travel in row-major order. Those of any other travel in column-major order.
template <class View>
concept RowView = MovableView<View> &&(is_flat<View> || has_layout<View, Kokkos::LayoutRight> ||
                                       has_layout<View, Kokkos::LayoutStride>);

/// NCCL cannot reduce 16-bit integers.
template <class View>
concept ReducibleView = MovableView<View> && Element<ValueOf<View>> &&
    !(std::is_integral_v<ValueOf<View>> && sizeof(ValueOf<View>) == 2);

/// Both in row-major order, or neither. On CUDA a flat View is LayoutLeft by default, so it is not
/// enough that their layouts are equal.
template <class View, class Sent>
concept ReceiverOf = MovableView<View> &&
    std::is_same_v<typename View::value_type, ValueOf<Sent>> &&
    (RowView<Sent> ? RowView<View>
                   : !is_flat<View> && has_layout<View, typename Sent::array_layout>);

template <class View>
Strides gaps_of(const View& view) {
  constexpr auto width = static_cast<std::int64_t>(sizeof(ValueOf<View>));
  constexpr auto axes = static_cast<int>(View::traits::rank);
  Strides strides;
  for (int outer = 0; outer < axes; ++outer) {
    const int axis = RowView<View> ? outer : axes - 1 - outer;
    strides.append(static_cast<std::int64_t>(view.extent(axis)),
                   static_cast<std::int64_t>(view.stride(axis)) * width);
  }
  return view.size() == 0 || strides.is_dense(width) ? Strides() : strides;
}

template <class Byte, class View>
Array<Byte> array_of(const View& view) {
  constexpr auto width = static_cast<std::int64_t>(sizeof(ValueOf<View>));
  std::int64_t row_bytes = width;
  for (int axis = 1; axis < static_cast<int>(View::traits::rank); ++axis) {
    row_bytes *= static_cast<std::int64_t>(view.extent(axis));
  }
  return {.data = reinterpret_cast<Byte*>(view.data()),
          .bytes = static_cast<std::int64_t>(view.size()) * width,
          .row_bytes = row_bytes,
          .gaps = gaps_of(view)};
}

template <class Sent, class Received>
Call call_on(Operation operation, const Sent& sent, const Received& received,
             Reduction reduction = Reduction::sum) {
  return {.operation = operation,
          .item = item_of<ValueOf<Sent>>(),
          .sent = array_of<const std::byte>(sent),
          .received = array_of<std::byte>(received),
          .reduction = reduction};
}

template <class Values>
Call broadcast_call(const Communicator& comm, const Values& values, int root) {
  Call call = call_on(Operation::broadcast, values, values);
  call.root = root;
  if (comm.rank() == root) {
    call.received = {};
  } else {
    call.sent = {};
  }
  return call;
}

template <class Sent, class Received>
Call reduce_call(const Communicator& comm, const Sent& sent, const Received& received,
                 Reduction reduction, int root) {
  Call call = call_on(Operation::reduce, sent, received, reduction);
  call.root = root;
  if (comm.rank() != root) call.received = {};
  return call;
}

template <class Sent, class Received>
Call all_gather_v_call(const Sent& sent, const Received& received,
                       std::span<const std::int64_t> rows) {
  Call call = call_on(Operation::all_gather_v, sent, received);
  call.rows = rows;
  return call;
}

template <class Sent, class Received>
Call all_to_all_v_call(const Sent& sent, std::span<const Segment> sent_rows,
                       const Received& received, std::span<const Segment> received_rows) {
  Call call = call_on(Operation::all_to_all_v, sent, received);
  call.sent.parts = sent_rows;
  call.received.parts = received_rows;
  return call;
}

template <class Sent, class Received>
Call send_receive_call(const Sent& sent, int target, const Received& received, int source) {
  Call call = call_on(Operation::send_receive, sent, received);
  call.target = target;
  call.source = source;
  if (target == -1) call.sent = {};
  if (source == -1) call.received = {};
  return call;
}

template <class Sent>
Call send_call(const Sent& sent, int target) {
  return {.operation = Operation::send,
          .item = item_of<ValueOf<Sent>>(),
          .sent = target == -1 ? Array<const std::byte>() : array_of<const std::byte>(sent),
          .target = target};
}

template <class Received>
Call receive_call(const Received& received, int source) {
  return {.operation = Operation::receive,
          .item = item_of<ValueOf<Received>>(),
          .received = source == -1 ? Array<std::byte>() : array_of<std::byte>(received),
          .source = source};
}

/// Checks a call, whose memory is that of `Space`, and runs it in order on `space`.
void run(const Space& space, const Communicator& comm, const Call& given);

/// `owners` lives as long as the operation.
Request start_holding(const Space& space, const Communicator& comm, const Call& call,
                      std::shared_ptr<const void> owners);

template <class... Views>
Request start(const Space& space, const Communicator& comm, const Call& call,
              const Views&... views) {
  return start_holding(space, comm, call, std::make_shared<std::tuple<Views...>>(views...));
}

}  // namespace weft::detail
