#include "weft/comm/detail/settings/tuning.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/core/detail/text/spelling.hpp"

namespace weft::detail {
namespace {

/// Whether `name` is some of the axes in their order, with underscores between.
bool joins_axes(std::string_view name, std::span<const std::string> axes) {
  for (std::size_t first = 0; first < axes.size(); ++first) {
    const std::string axis = lower_case(axes[first]);
    if (name == axis) return true;
    if (name.starts_with(axis + '_') &&
        joins_axes(name.substr(axis.size() + 1), axes.subspan(first + 1))) {
      return true;
    }
  }
  return false;
}

}  // namespace

Tuning::Tuning(SettingsFile file, const NcclFacts& nccl, const CommOptions& options, bool warns)
    : file_(std::move(file)),
      nccl_(nccl),
      announced_(options.other_groups),
      warns_(warns),
      reports_(warns && options.report_settings && nccl.version != 0) {
  for (const std::string& group : file_.groups()) {
    for (const std::string& warning : plan_group(file_, group, nccl_).warnings) {
      warn_of(fmt::format("group '{}': {}", group, warning));
    }
  }
  if (options.report_settings && nccl.version == 0 && !file_.groups().empty()) {
    warn_of("its settings are all unsupported, since they are NCCL's and the back end is MPI");
  }
}

GroupPlan Tuning::plan_for(const std::string& group) {
  GroupPlan plan = plan_group(file_, group, nccl_);
  const std::string listing = SettingsFile::listing_of(group);
  if (!made_.insert(listing).second) return plan;
  for (CommSetting setting : plan.report) {
    if (listing == "default") setting.group = listing;  // as the file names it
    report_.push_back(setting);
    if (!reports_ || setting.effect == CommSetting::Effect::applied) continue;
    warn_of(fmt::format("group '{}': {} = {} is {}: {}", setting.group, setting.key, setting.value,
                        name_of(setting.effect), setting.reason));
  }
  return plan;
}

void Tuning::check_groups(const std::vector<std::string>& axes) {
  if (has_checked_) return;
  std::vector<std::string> known = axes;
  known.insert(known.end(), announced_.begin(), announced_.end());
  for (const std::string& group : paddle_groups()) {
    if (std::ranges::find(known, group) == known.end()) known.push_back(group);
  }
  for (const std::string& group : unused_groups()) {
    if (joins_axes(group, axes) || std::ranges::find(known, group, lower_case) != known.end())
      continue;
    bad_input("'{}': '{:.80}' is not an axis of the mesh, nor another group; {}", file_.path(),
              group, suggestion(group, known));
  }
  has_checked_ = true;
}

void Tuning::mention_unused() {
  std::vector<std::string> unused = unused_groups();
  std::erase_if(unused, [&](const std::string& group) {
    return std::ranges::find(announced_, group, lower_case) != announced_.end();
  });
  if (std::exchange(has_mentioned_unused_, true) || !reports_ || unused.empty()) return;
  warn_of(fmt::format(
      "the settings of '{}' are unsupported, until the program makes a group of that name",
      join_text(unused, "', '")));
}

std::vector<CommSetting> Tuning::report() const {
  std::vector<CommSetting> report = report_;
  for (const std::string& group : unused_groups()) {
    const GroupSettings written = file_.of(group);
    for (CommSetting& setting : plan_group(file_, group, nccl_).report) {
      const auto is_its_key = [&](const auto& entry) {
        return entry.second.spelling == setting.key;
      };
      if (std::ranges::none_of(written.entries, is_its_key)) continue;
      if (setting.effect == CommSetting::Effect::applied) {
        setting.effect = CommSetting::Effect::unsupported;
        setting.reason = "no group of this name has been made";
      }
      report.push_back(std::move(setting));
    }
  }
  return report;
}

std::vector<std::string> Tuning::unused_groups() const {
  std::vector<std::string> unused = file_.groups();
  std::erase_if(unused,
                [&](const std::string& group) { return group == "*" || made_.contains(group); });
  return unused;
}

void Tuning::warn_of(const std::string& text) const {
  if (warns_) warn("'{}': {}", file_.path(), text);
}

}  // namespace weft::detail
