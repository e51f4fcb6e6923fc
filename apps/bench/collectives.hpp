#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "weft/comm/communicator.hpp"

namespace weft::app {

enum class Collective {
  all_reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  broadcast,
  reduce,
  send_receive
};

/// In the order of the enumeration.
inline constexpr std::array<std::string_view, 7> collective_names{
    "all_reduce", "all_gather", "reduce_scatter", "all_to_all",
    "broadcast",  "reduce",     "send_receive"};

constexpr bool is_cut_in_parts(Collective collective) {
  return collective >= Collective::all_gather && collective <= Collective::all_to_all;
}

struct CollectiveCase {
  Collective collective = Collective::all_reduce;
  ElementType type = ElementType::f32;  ///< One of the three narrower floats.
  std::int64_t count = 0;  ///< Of the larger View. The ranks divide it, where it is cut.
  int rounds = 1;
  bool times_bare_mpi = false;  ///< Only for f32 in host memory.
};

struct CollectiveTimes {
  double microseconds = 0;  ///< For one call: the median round of the slowest rank.
  std::optional<double> bare_mpi_microseconds;
  std::int64_t wrong = 0;  ///< Elements, over all ranks.
};

/// Runs the case on `group`, beside the other groups that `all` is made of. Collective over `all`.
CollectiveTimes time_collective(const Communicator& all, const Communicator& group,
                                const CollectiveCase& what);

/// Whether Views are in host memory.
bool views_are_on_host();

}  // namespace weft::app
