#include "weft/checkpoint/detail/saving/draft.hpp"

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/reshard/detail/lists/list_pieces.hpp"
#include "weft/reshard/detail/recorded_settings.hpp"
#include "weft/state/detail/device_memory.hpp"

namespace weft::detail {

CheckpointDraft::CheckpointDraft(const Communicator& ranks, const State& state, SavePlan& full_plan)
    : manifest{.ranks = ranks.size(),
               .block_bytes = granularity().block_bytes,
               .index_files = planners_for(ranks.size()).count()},
      plan(&full_plan) {
  ranks.together([&] {
    wait_for_kernels();
    manifest.values = flat.emplace(contents_of(state), FlatState::Use::save).shared_values();
    wait_for_kernels();  // those of the factories
  });
  require_same_values(ranks, manifest.values);
  add_recorded_settings(ranks, *flat, manifest.values.settings);
  add_lists_to_save(ranks, *flat);
  full_plan.update(ranks, flat->items);
}

}  // namespace weft::detail
