#pragma once

#include <span>
#include <type_traits>

#include "weft/comm/communicator.hpp"
#include "weft/comm/detail/exchange.hpp"
#include "weft/core/views.hpp"

namespace weft {

/// Sends the rows `sent_rows[p]` of `sent` to rank p, and puts what rank p sends in the rows
/// `received_rows[p]` of `received`. Collective over `comm`, and ordered on `space` like a kernel.
///
/// Both ends of a transfer must give the same count. Sent segments may overlap one another.
template <class Sent, class Received>
requires std::is_same_v<std::remove_const_t<Sent>, Received>
void all_to_all(const Space& space, const Communicator& comm, const Matrix<Sent>& sent,
                std::span<const Segment> sent_rows, const Matrix<Received>& received,
                std::span<const Segment> received_rows) {
  detail::check_segments(comm, sent_rows, static_cast<std::int64_t>(sent.extent(0)));
  detail::check_segments(comm, received_rows, static_cast<std::int64_t>(received.extent(0)));
  detail::check_rows(sent.extent(1), received.extent(1),
                     detail::rows_are_adjacent(sent) && detail::rows_are_adjacent(received));
  detail::exchange<Received>(space, comm, sent.data(), sent_rows, received.data(), received_rows,
                             static_cast<std::int64_t>(sent.extent(1)));
}

}  // namespace weft
