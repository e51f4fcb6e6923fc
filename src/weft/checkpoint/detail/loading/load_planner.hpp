#pragma once

#include <set>
#include <string>

#include "weft/checkpoint/detail/formats/index.hpp"
#include "weft/checkpoint/detail/loading/read_task.hpp"
#include "weft/checkpoint/reader.hpp"
#include "weft/reshard/detail/flat_state.hpp"

// A planner's steps in a load. No I/O and no communication.
namespace weft::detail {

struct LoadPlan {
  std::map<std::string_view, std::vector<Descriptor>> targets;  ///< The items to load, by key.
  PeerMessages answers;  ///< On items that are skipped or resized.
  std::set<std::string> not_in_checkpoint;
  std::set<std::string> not_requested;
  std::set<std::string> on_another_grid;
  std::set<std::string> cut;
  std::string other_grids;  ///< An example, in words.
};

/// What the planner knows.
struct PlannerView {
  const Index& index;
  std::string folder;
  std::int64_t block_bytes;
  int ranks;
  int own_rank;

  /// If not all ranks can open all files, says of each rank whether it can open the task's.
  std::function<std::function<bool(int)>(const ReadTask&)> openers_of = nullptr;
};

/// Checks the descriptors against the index.
LoadPlan plan_load(const PlannerView& view, const PeerMessages& descriptors,
                   const LoadOptions& options);

/// Gives each block that is needed to one of the ranks that need it, and sends all the answers.
/// They go in batches, since from rows to columns their size is the square of the ranks.
void assign_reads(const PlannerView& view, LoadPlan plan, const LoadOptions& options,
                  const SendBatch& send);

/// What the planners' answers tell one rank.
struct LoadInstructions {
  std::vector<ReadTask> tasks;  ///< In the order of the files.
  std::set<std::size_t> skipped;
  std::vector<std::size_t> resized;
  std::vector<std::pair<std::size_t, std::int64_t>> object_sizes;
};

LoadInstructions instructions_in(const PeerMessages& answers);

/// Tasks without overlaps, for every block of every piece.
PeerMessages plan_verification(const PlannerView& view);

}  // namespace weft::detail
