#pragma once

#include <cstdint>

#include "weft/core/views.hpp"

namespace weft::detail {

/// Turns sorted keys into runs, once a scan has counted the runs that end before each position.
struct RunWriter {
  std::int64_t count;
  const std::int64_t* sorted_keys;
  const std::int32_t* order;
  std::int64_t* run_keys;
  std::int32_t* starts;
  std::int32_t* run_of;

  [[nodiscard]] KOKKOS_FUNCTION bool ends_run(std::int64_t at) const {
    return at + 1 == count || sorted_keys[at + 1] != sorted_keys[at];
  }

  /// A run's last position writes its key and its end, so no two threads write one place.
  KOKKOS_FUNCTION void write(std::int64_t at, std::int32_t run) const {
    run_of[order[at]] = run;
    if (at == 0) starts[0] = 0;
    if (!ends_run(at)) return;
    run_keys[run] = sorted_keys[at];
    starts[run + 1] = static_cast<std::int32_t>(at + 1);
  }
};

}  // namespace weft::detail
