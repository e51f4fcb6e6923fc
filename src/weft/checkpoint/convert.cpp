#include "weft/checkpoint/convert.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "weft/checkpoint/detail/conversion/folders.hpp"
#include "weft/checkpoint/detail/conversion/targets.hpp"
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/checkpoint/detail/loading/cast_losses.hpp"
#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/core/detail/memory/convert.hpp"
#include "weft/core/version.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

/// Of those that the target's bytes depend on.
std::string checksum_of_options(const ConvertOptions& options) {
  detail::Encoder out;
  out.text(name_of(options.to)).text(options.cast ? name_of(*options.cast) : "");
  out.text(std::to_string(options.max_shard_bytes));
  for (const auto* patterns : {&options.include, &options.exclude, &options.no_cast}) {
    out.number(std::ssize(*patterns));
    for (const std::string& pattern : *patterns) out.text(pattern);
  }
  for (const auto& [from, to] : options.rename) out.text(from).text(to);
  return detail::checksum(out.bytes());
}

/// What two launches must have in common for one to go on from the other.
std::string identity_of_conversion(const detail::SideFiles& source, const ConvertOptions& options) {
  const detail::Granularity& sizes = detail::granularity();
  std::string identity =
      fmt::format("convert {} {} {} {} {} {} {}\n", version(), checksum_of_options(options),
                  detail::weights_stem(source), sizes.block_bytes, sizes.chunk_bytes,
                  sizes.share_bytes, sizes.ranks_per_planner);
  for (const std::string& name : source.read) {
    const detail::Stamp stamp = detail::stamp_at(source.folder / name).value_or(detail::Stamp());
    identity += fmt::format("{} {} {} {}\n", name, stamp.inode, stamp.bytes, stamp.nanoseconds);
  }
  return identity;
}

void check_options(const Communicator& ranks, const ConvertOptions& options) {
  ranks.require_same("convert options", checksum_of_options(options));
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

  detail::SideFiles side_files;
  std::string stem;
  std::string identity;
  const auto check = [&](const fs::path& /*resolved*/) {
    detail::require_free_target(side_files, target, options.overwrite);
  };
  ranks.on_first_rank([&] {
    side_files = detail::side_files_of(open);
    if (target.empty()) detail::bad_input("the target is empty; name a folder");
    detail::recover(target);
    check(target);
    stem = detail::weights_stem(side_files);
    identity = identity_of_conversion(side_files, options);
  });
  open.require_unchanged();  // so that the identity is that of what was opened
  stem = ranks.broadcast(stem);

  detail::ResumableJob job(ranks, target, check, identity);
  detail::Heartbeat heartbeat(ranks,
                              {options.show_progress, options.should_stop,
                               fmt::format("stopped before '{}' was written", target.string())});
  const auto write = [&] {
    const bool is_for_hf = options.to == CheckpointFormat::hf;
    detail::Conversion conversion(
        open, selection, heartbeat, job,
        is_for_hf ? detail::shares_for_hf(ranks.size(), selection.bytes) : ranks.size());
    open.while_unchanged([&] {
      if (options.to == CheckpointFormat::weft) write_as_weft(conversion);
      if (is_for_hf) write_as_hf(conversion, stem, options.max_shard_bytes);
      if (options.to == CheckpointFormat::dcp) write_as_dcp(conversion);
    });
    if (options.cast) detail::warn_of_cast_losses(ranks, source.string(), conversion.cast_losses());
  };
  job.complete(write, [&] { detail::copy_side_files(side_files, job.output()); });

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
