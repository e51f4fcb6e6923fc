#include "weft/checkpoint/convert.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "weft/checkpoint/detail/conversion/folders.hpp"
#include "weft/checkpoint/detail/conversion/targets.hpp"
#include "weft/checkpoint/detail/loading/cast_losses.hpp"
#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/io/staging.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/core/detail/launch_progress.hpp"
#include "weft/core/detail/memory/convert.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

void check_options(const Communicator& ranks, const ConvertOptions& options) {
  detail::Encoder out;
  out.text(name_of(options.to)).text(options.cast ? name_of(*options.cast) : "");
  out.text(std::to_string(options.max_shard_bytes)).number(std::ssize(options.include));
  for (const std::string& pattern : options.include) out.text(pattern);
  for (const std::string& pattern : options.exclude) out.text(pattern);
  for (const std::string& pattern : options.no_cast) out.text(pattern);
  for (const auto& [from, to] : options.rename) out.text(from).text(to);
  ranks.require_same("convert options", detail::checksum(out.bytes()));
  if (options.to == CheckpointFormat::megatron || options.to == CheckpointFormat::torch)
    detail::bad_input("cannot write the format {}; use weft, hf or dcp", name_of(options.to));
  if (options.cast && !detail::can_convert(*options.cast, ElementType::f32))
    detail::bad_input("cannot cast floats to {}; use a type of float", name_of(*options.cast));
  if (options.max_shard_bytes < 1)
    detail::bad_input("max_shard_bytes is {}; use 1 or more", options.max_shard_bytes);
}

}  // namespace

ConvertReport convert_checkpoint(const Communicator& ranks, const fs::path& source,
                                 const fs::path& target, const ConvertOptions& options) {
  const detail::ProfileRegion region("weft::checkpoint::convert");
  check_options(ranks, options);
  detail::OpenCheckpoint open(ranks, source);
  const CheckpointInfo info = open.info();
  detail::TargetContents selection;
  ranks.together([&] { selection = detail::select(info, options); });

  std::optional<detail::StagedDirectory> staged;
  detail::SideFiles side_files;
  std::string stem;
  ranks.on_first_rank([&] {
    side_files = detail::side_files_of(open);
    if (target.empty()) detail::bad_input("the target is empty; name a folder");
    const auto check = [&](const fs::path& /*resolved*/) {
      detail::require_free_target(side_files, target, options.overwrite);
    };
    detail::note_work_begun();
    detail::recover(target);
    check(target);
    staged.emplace(target, check);
    stem = detail::weights_stem(side_files);
  });
  const fs::path folder = ranks.broadcast(staged ? staged->path().string() : "");

  detail::Heartbeat heartbeat(ranks,
                              {options.show_progress, options.should_stop,
                               fmt::format("stopped before '{}' was written", target.string())});
  detail::Share share(open, selection, heartbeat);
  stem = ranks.broadcast(stem);
  open.while_unchanged([&] {
    if (options.to == CheckpointFormat::weft) write_as_weft(share, folder);
    if (options.to == CheckpointFormat::hf)
      write_as_hf(share, folder, stem, options.max_shard_bytes);
    if (options.to == CheckpointFormat::dcp) write_as_dcp(share, folder);
  });
  if (options.cast) detail::warn_of_cast_losses(ranks, source.string(), share.cast_losses());
  ranks.on_first_rank([&] {
    detail::copy_side_files(side_files, folder);
    staged->commit();
    detail::note_work_kept();
  });

  const std::int64_t objects = std::ranges::count_if(
      selection.entries, [](const detail::TargetTensor& entry) { return entry.facts.is_object; });
  ConvertReport report{info.format,
                       std::ssize(selection.entries) - objects,
                       objects,
                       std::ssize(selection.values.common) + std::ssize(selection.values.settings),
                       selection.bytes,
                       detail::union_of(ranks, side_files.copied),
                       selection.left_out};
  for (const std::string& name : detail::union_of(ranks, side_files.others))
    report.left_out.emplace(name,
                            "this file is not part of the checkpoint, its config or tokenizer");
  return report;
}

}  // namespace weft
