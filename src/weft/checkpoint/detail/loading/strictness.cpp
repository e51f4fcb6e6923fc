#include "weft/checkpoint/detail/loading/strictness.hpp"

#include <fmt/core.h>

#include "weft/checkpoint/detail/formats/manifest.hpp"
#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/text/join.hpp"

namespace weft::detail {
namespace {

/// Such as "'a', 'b' and 7 more are".
std::string listing(std::span<const std::string> keys) {
  constexpr std::size_t most_listed = 10;
  const std::string first =
      fmt::format("'{}'", join_text(keys.first(std::min(keys.size(), most_listed)), "', '"));
  if (keys.size() > most_listed)
    return fmt::format("{} and {} more are", first, keys.size() - most_listed);
  return first + (keys.size() == 1 ? " is" : " are");
}

void report_mismatch(const Communicator& ranks, Strictness strictness, const std::string& fact,
                     const char* remedy) {
  if (strictness == Strictness::error) bad_input("{}; {}", fact, remedy);
  if (strictness == Strictness::warn && ranks.rank() == 0) warn("{}", fact);
}

}  // namespace

void check_shared_values(const std::string& folder, const SharedValues& saved,
                         const FlatState& flat) {
  std::vector<std::string> differences;
  for (const auto& [key, value] : flat.settings) {
    const std::optional<std::string> misfit = flat.misfit_of(key, saved);
    if (!misfit) continue;
    const auto stored = saved.settings.find(key);
    differences.push_back(fmt::format("{} was {}, and is now {}{}", key,
                                      stored == saved.settings.end() ? "not set" : stored->second,
                                      value, *misfit));
  }
  if (!differences.empty()) {
    bad_input(
        "cannot resume from '{}', which was saved with other data or settings: {}. Go back to the "
        "saved values, or start afresh in another folder",
        folder, join_text(differences, "; "));
  }
  for (const auto& [key, value] : saved.common) {
    const auto variable = flat.variables.find(key);
    if (variable == flat.variables.end() || variable->second->can_hold(value)) continue;
    bad_input(
        "'{}' is {:.200} in the checkpoint '{}', which its variable cannot hold; use the type that "
        "was saved",
        key, text_of(value), folder);
  }
}

void check_left_out(const std::string& folder, const std::map<std::string, std::string>& left_out,
                    const LoadPlan& plan, const LoadOptions& options) {
  for (const auto& [key, reason] : left_out) {
    if (options.not_in_checkpoint == Strictness::error && plan.not_in_checkpoint.contains(key))
      bad_input("cannot load '{}' from '{}': {}; leave it out of the state", key, folder, reason);
  }
}

LoadReport check_keys(const Communicator& ranks, const std::string& folder, LoadPlan& plan,
                      const SharedValues& saved, const FlatState& flat,
                      const LoadOptions& options) {
  for (const auto& [key, variable] : flat.variables) {
    if (!saved.common.contains(std::string(key))) plan.not_in_checkpoint.emplace(key);
  }
  std::vector<std::int32_t> is_requested;
  is_requested.reserve(saved.common.size());
  for (const auto& [key, value] : saved.common)
    is_requested.push_back(flat.variables.contains(key) ? 1 : 0);
  ranks.all_reduce(std::span(is_requested), Reduction::max);
  auto answer = is_requested.begin();
  for (const auto& [key, value] : saved.common) {
    if (*answer++ == 0 && ranks.rank() == 0) plan.not_requested.insert(key);
  }
  std::erase_if(plan.not_requested,
                [&](const std::string& key) { return !flat.is_persistent(key); });

  LoadReport report{union_of(ranks, plan.not_in_checkpoint), union_of(ranks, plan.not_requested),
                    union_of(ranks, plan.on_another_grid)};
  if (!report.not_in_checkpoint.empty()) {
    report_mismatch(
        ranks, options.not_in_checkpoint,
        fmt::format("{} not in the checkpoint '{}'", listing(report.not_in_checkpoint), folder),
        "check the path, leave that out of the state, or set `not_in_checkpoint` to warn");
  }
  if (!report.on_another_grid.empty()) {
    const std::string example = union_of(ranks, {plan.other_grids}).back();
    report_mismatch(
        ranks, std::max(options.not_in_checkpoint, Strictness::warn),
        fmt::format("{} not loaded from '{}', since objects cannot change their grid: {}",
                    listing(report.on_another_grid), folder, example),
        "use the saved grid, or set `not_in_checkpoint` to warn and make them anew");
  }
  if (!report.not_requested.empty()) {
    report_mismatch(ranks, options.not_requested,
                    fmt::format("{} in the checkpoint '{}', but not requested",
                                listing(report.not_requested), folder),
                    "add that to the state, or set `not_requested` to ignore");
  }
  return report;
}

}  // namespace weft::detail
