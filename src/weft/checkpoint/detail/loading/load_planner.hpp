#pragma once

#include <set>
#include <string>

#include "weft/checkpoint/detail/inventory.hpp"
#include "weft/checkpoint/detail/loading/read_task.hpp"
#include "weft/checkpoint/reader.hpp"

// A planner's step in a load. No I/O and no communication.
namespace weft::detail {

struct LoadPlan {
  Mail answers;
  std::set<std::string> not_in_checkpoint;
  std::set<std::string> not_requested;
  std::set<std::string> on_another_grid;
  std::string other_grids;  ///< An example, in words.
};

/// What the planner knows.
struct PlannerView {
  const Index& index;
  std::string folder;
  std::int64_t block_bytes;
  int ranks;
  int own_rank;
};

/// Checks the claims against the index, and gives each block that is needed to one of the ranks
/// that need it.
LoadPlan plan_load(const PlannerView& view, const Mail& claims, const LoadOptions& options);

/// What the planners' answers tell one rank.
struct LoadOrders {
  std::vector<ReadTask> tasks;  ///< In the order of the files.
  std::set<std::size_t> skipped;
  std::vector<std::size_t> resized;
  std::vector<std::pair<std::size_t, std::int64_t>> object_sizes;
};

LoadOrders orders_in(const Mail& answers);

/// Tasks without demands, for every block of every piece.
Mail plan_verification(const PlannerView& view);

}  // namespace weft::detail
