#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/comm/communicator.hpp"
#include "weft/core/detail/memory/strides.hpp"

namespace weft::detail {

enum class Operation {
  barrier,
  broadcast,
  reduce,
  all_reduce,
  reduce_scatter,
  all_gather,
  all_gather_v,
  all_to_all,
  all_to_all_v,
  send,
  receive,
  send_receive,
};

const char* name_of(Operation operation);

constexpr bool is_point_to_point(Operation operation) {
  return operation >= Operation::send;
}

constexpr bool is_reduction(Operation operation) {
  return operation >= Operation::reduce && operation <= Operation::reduce_scatter;
}

/// The type of a call's elements.
struct ItemType {
  ElementType type = ElementType::u8;  ///< `u8` for any type that is not an Element.
  std::int32_t bytes = 1;
};

template <class T>
constexpr ItemType item_of() {
  if constexpr (Element<T>) {
    return {element_type_of<T>(), sizeof(T)};
  } else {
    return {ElementType::u8, sizeof(T)};
  }
}

/// One side of a call.
template <class Byte>
struct Array {
  Byte* data = nullptr;
  std::int64_t bytes = 0;
  std::int64_t row_bytes = 1;
  Strides gaps = {};  ///< No axes, unless the elements are not dense and in order.
  std::span<const Segment> parts = {};  ///< Each rank's rows, for `all_to_all_v` alone.

  [[nodiscard]] bool has_gaps() const { return gaps.axes > 0; }
  [[nodiscard]] std::span<Byte> whole() const { return slice(0, bytes); }

  [[nodiscard]] std::span<Byte> slice(std::int64_t offset, std::int64_t count) const {
    if (count == 0) return {};
    return {data + offset, static_cast<std::size_t>(count)};
  }

  /// What goes to, or comes from, one of `ranks` ranks: its segment, or else an equal share.
  [[nodiscard]] std::span<Byte> part(int rank, int ranks) const {
    if (parts.empty()) return slice(bytes / ranks * rank, bytes / ranks);
    const Segment& rows = parts[static_cast<std::size_t>(rank)];
    return slice(rows.offset * row_bytes, rows.count * row_bytes);
  }
};

template <class T, std::size_t Extent>
auto array_of_span(std::span<T, Extent> values) {
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  return Array<Byte>{.data = reinterpret_cast<Byte*>(values.data()),
                     .bytes = static_cast<std::int64_t>(values.size_bytes())};
}

/// For memory that is known to hold all the parts.
template <class Byte>
Array<Byte> array_in_parts(Byte* data, std::span<const Segment> parts, std::int64_t row_bytes) {
  std::int64_t rows = 0;
  for (const Segment& part : parts) rows = std::max(rows, part.offset + part.count);
  return {.data = data, .bytes = rows * row_bytes, .row_bytes = row_bytes, .parts = parts};
}

/// One operation with its arguments, in the form that every back end takes. A side that this rank
/// does not use is empty: the root of a broadcast only sends.
struct Call {
  Operation operation;
  ItemType item = {};
  Array<const std::byte> sent = {};
  Array<std::byte> received = {};
  Reduction reduction = Reduction::sum;
  int root = 0;
  int target = -1;
  int source = -1;
  std::span<const std::int64_t> rows = {};  ///< What each rank gives, for `all_gather_v`.
};

/// Throws unless the call is one that both back ends can run. Local.
void validate(const Call& call, const Communicator& comm);

}  // namespace weft::detail
