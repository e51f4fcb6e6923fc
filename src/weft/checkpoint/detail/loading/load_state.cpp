#include "weft/checkpoint/detail/loading/load_state.hpp"

#include "weft/checkpoint/detail/loading/cast_losses.hpp"
#include "weft/checkpoint/detail/loading/loading.hpp"
#include "weft/checkpoint/detail/loading/strictness.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/reshard/detail/lists/list_pieces.hpp"
#include "weft/reshard/detail/recorded_settings.hpp"
#include "weft/state/detail/device_memory.hpp"

namespace weft::detail {

LoadReport load_state(OpenCheckpoint& checkpoint, State& state, const LoadOptions& options) {
  const ProfileRegion region("weft::checkpoint::load");
  const Communicator& ranks = checkpoint.ranks;
  const std::string folder = checkpoint.path.string();
  const SharedValues& saved = checkpoint.manifest.values;
  ranks.require_same("load options",
                     fmt::format("{} {} {} {}", static_cast<int>(options.not_in_checkpoint),
                                 static_cast<int>(options.not_requested), options.allow_cast,
                                 options.share_reads));
  std::optional<FlatState> flat;
  ranks.together([&] {
    wait_for_kernels();
    check_shared_values(folder, saved, flat.emplace(contents_of(state), FlatState::Use::load));
    wait_for_kernels();  // those of the factories
  });
  const ListLoads lists(ranks, *flat, [&](const std::string& key) -> const TensorFacts* {
    const auto stored = checkpoint.index.find(key);
    return stored == checkpoint.index.end() ? nullptr : &stored->second.facts;
  });
  const PeerMessages descriptors =
      sparse_all_to_all(ranks, describe_items(flat->items, checkpoint.planners));
  LoadPlan plan;
  ranks.together([&] {
    plan = plan_load(checkpoint.view(), descriptors, options);
    if (checkpoint.foreign) check_left_out(folder, checkpoint.foreign->left_out, plan, options);
  });
  LoadReport report = check_keys(ranks, folder, plan, saved, *flat, options);

  const PeerMessages answers = sparse_all_to_all_in_batches(ranks, [&](const SendBatch& send) {
    assign_reads(checkpoint.view(), std::move(plan), options, send);
  });
  const auto reader = checkpoint.new_reader();
  LossesByKey losses;
  checkpoint.while_unchanged([&] {
    const LoadInstructions instructions = instructions_in(answers);
    reader->prepare(ranks, instructions.tasks);
    losses = load_items(ranks, instructions, *flat, *reader);
    Heartbeat heartbeat(ranks);
    reader->require_sound(heartbeat);
  });
  if (options.allow_cast) warn_of_cast_losses(ranks, folder, losses);
  for (const auto& [key, value] : saved.common) {
    if (flat->variables.contains(key)) flat->variables.at(key)->set(value);
  }
  compare_recorded_settings(ranks, *flat, saved.settings);
  ranks.together([&] { flat->finish_load(report.not_in_checkpoint); });
  lists.finish(report.not_in_checkpoint);
  report.bytes_read = reader->bytes_read;
  report.files_opened = reader->files_opened;
  return report;
}

}  // namespace weft::detail
