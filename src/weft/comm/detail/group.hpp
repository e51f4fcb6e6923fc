#pragma once

#include <memory>
#include <string>
#include <vector>

#include "weft/comm/detail/transport.hpp"
#include "weft/comm/detail/watchdog.hpp"

namespace weft::detail {

/// What the copies of a Communicator share.
struct Group {
  std::string name;
  int job_rank = 0;  ///< Messages name this, since it is what the launcher's output shows.
  std::shared_ptr<Watchdog> watchdog;

  /// Moves host memory. Sizes, errors and other small agreements always go this way.
  std::shared_ptr<Transport> control;

  /// Moves Views. The same as `control` on the MPI back end.
  std::shared_ptr<Transport> data;

  /// Where device memory waits when `data` cannot read it.
  struct Staging {
    std::vector<std::byte> bytes;
    std::vector<Segment> segments;
  };
  Staging staged_sent = {};
  Staging staged_received = {};

  [[nodiscard]] Watchdog::Watch watch(const char* operation) const {
    return {*watchdog, operation, name};
  }
};

}  // namespace weft::detail
