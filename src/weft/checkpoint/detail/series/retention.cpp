#include "weft/checkpoint/detail/series/retention.hpp"

#include "weft/checkpoint/detail/series/steps.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t no_parent = -1;

std::int64_t parent_in(const Manifest& manifest) {
  return manifest.parent ? step_named(manifest.parent->name).value_or(no_parent) : no_parent;
}

bool is_removable(const std::filesystem::path& checkpoint) {
  try {
    require_replaceable(checkpoint);
    return true;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::io) throw;
    warn("keeping '{}', which holds other files than a checkpoint's, or a damaged manifest",
         checkpoint.string());
    return false;
  }
}

}  // namespace

void Retention::reset(std::span<const std::int64_t> steps) {
  prunable_.clear();
  needed_for_good_.clear();
  for (const std::int64_t step : steps) prunable_.emplace(step, std::nullopt);
}

std::int64_t Retention::parent_of(std::int64_t step) {
  std::optional<std::int64_t>& parent = prunable_.at(step);
  if (parent) return *parent;
  const std::filesystem::path path = folder_ / step_name(step);
  try {
    return parent.emplace(
        parent_in(parse_checkpoint_manifest(path, read_checkpoint_manifest(path))));
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::io) throw;
    return parent.emplace(step);  // so it is no base, and needs no other
  }
}

// From the newest back, so that a crash never leaves an increment without its parent. The last few
// may all rest on one base, so the base before that is kept too, to fall back on.
void Retention::prune_after(std::int64_t step, const Manifest& manifest) {
  if (keep_last_ == 0) return;
  prunable_[step] = parent_in(manifest);
  if (std::ssize(prunable_) <= keep_last_) return;
  std::erase_if(prunable_,
                [&](const auto& entry) { return !path_exists(folder_ / step_name(entry.first)); });
  std::set<std::int64_t> needed;
  int newer = 0;
  int newer_bases = 0;
  for (auto entry = prunable_.begin(); entry != prunable_.end(); ++newer) {
    const std::int64_t number = entry->first;
    const std::int64_t parent = parent_of(number);
    const bool is_recent_base = parent == no_parent && newer_bases++ < std::min(keep_last_, 2);
    if (newer < keep_last_ || is_recent_base || needed.contains(number)) {
      needed.insert(parent);
      ++entry;
      continue;
    }
    if (keeps_for_good(number) || needed_for_good_.contains(number) ||
        !is_removable(folder_ / step_name(number))) {
      needed_for_good_.insert(parent);
    } else {
      remove_atomically(folder_ / step_name(number));
    }
    entry = prunable_.erase(entry);
  }
}

}  // namespace weft::detail
