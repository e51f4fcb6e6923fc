#pragma once

#include <deque>
#include <optional>

#include "weft/checkpoint/detail/saving/save_plan.hpp"
#include "weft/state/state.hpp"

namespace weft::detail {

/// A state that has been checked and planned for one save, wherever that goes.
struct CheckpointDraft {
  /// Brings `full_plan` up to date. Collective, and throws on all ranks.
  CheckpointDraft(const Communicator& ranks, const State& state, SavePlan& full_plan);

  std::optional<FlatState> flat;
  Manifest manifest;  ///< Without its files.
  const SavePlan* plan;

  // What the items of an increment point at.
  std::deque<std::string> keys;
  std::deque<ChangedRows> changes;
};

}  // namespace weft::detail
