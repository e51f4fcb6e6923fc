#include "weft/data/detail/order/plan.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/join.hpp"

namespace weft::detail {
namespace {

constexpr std::string_view stage_mark = "from step ";
constexpr std::string_view skip_mark = "without steps ";

std::vector<std::string_view> plan_parts(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  parts.push_back(text);
  return parts;
}

/// The number after the first `mark`, or -1.
std::int64_t step_after(std::string_view text, std::string_view mark) {
  std::int64_t step = -1;
  if (const std::size_t at = text.find(mark); at != std::string_view::npos)
    std::from_chars(text.data() + at + mark.size(), text.data() + text.size(), step);
  return step;
}

/// What a described plan says of its first steps.
struct PlanSoFar {
  PlanSoFar(std::string_view text, std::int64_t steps) {
    const std::vector<std::string_view> parts = plan_parts(text, "; ");
    mix = parts[0];
    for (const std::string_view part : std::span(parts).subspan(1)) {
      if (part.starts_with(skip_mark)) {
        const std::int64_t first = step_after(part, skip_mark);
        if (first < steps) skips[first] = std::min(step_after(part, " to "), steps - 1) + 1;
      } else if (const std::int64_t first = step_after(part, stage_mark); first < steps) {
        stages[first] = part;  // as is a part that this release does not know
      }
    }
  }

  std::string_view mix;
  std::map<std::int64_t, std::string_view> stages;  // by the first step
  std::map<std::int64_t, std::int64_t> skips;       // from the first step to the one after the last
};

/// The first key that only one has, or that has other values in the two.
template <class Value>
std::optional<std::int64_t> first_unlike(const std::map<std::int64_t, Value>& one,
                                         const std::map<std::int64_t, Value>& other) {
  const auto [left, right] = std::mismatch(one.begin(), one.end(), other.begin(), other.end());
  if (left == one.end() && right == other.end()) return std::nullopt;
  return std::min(left == one.end() ? endless : left->first,
                  right == other.end() ? endless : right->first);
}

bool shares_a_source(std::string_view mix, std::string_view other) {
  const auto source_of = [](std::string_view part) { return part.substr(0, part.find(" at ")); };
  const std::vector<std::string_view> others = plan_parts(other, ", ");
  return std::ranges::any_of(plan_parts(mix, ", "), [&](std::string_view part) {
    return std::ranges::find(others, source_of(part), source_of) != others.end();
  });
}

std::string description_of_mix(const Mix& mix) {
  std::vector<std::string> parts;
  for (const auto& [tokens, weight] : mix) {
    parts.push_back(description_of(tokens));
    if (mix.size() > 1) parts.back() += fmt::format(" at weight {}", weight);
  }
  return join_text(parts, ", ");
}

}  // namespace

SkippedSteps::SkippedSteps(std::vector<Segment> ranges, std::int64_t limit) {
  std::ranges::sort(ranges, {}, &Segment::offset);
  for (const auto& [first, count] : ranges) {
    if (first < 0 || count < 0 || count > limit - first) {
      bad_input("loader: cannot skip {} steps from step {}; use steps from 0 to {}", count, first,
                limit - 1);
    }
    if (!ranges_.empty() && first <= ranges_.back().offset + ranges_.back().count) {
      ranges_.back().count = std::max(ranges_.back().count, first + count - ranges_.back().offset);
    } else if (count > 0) {
      ranges_.push_back({first, count});
    }
  }
}

std::optional<Segment> SkippedSteps::around(std::int64_t step) const {
  const auto later = std::ranges::upper_bound(ranges_, step, {}, &Segment::offset);
  if (later == ranges_.begin()) return std::nullopt;
  const Segment range = *std::prev(later);
  return step < range.offset + range.count ? std::optional(range) : std::nullopt;
}

std::string description_of(const Tokens& tokens) {
  return fmt::format("{} tokens ({})", tokens.size(), tokens.fingerprint());
}

std::string description_of(const Mix& mix, std::span<const MixStage> stages,
                           const SkippedSteps& skipped) {
  std::string text = description_of_mix(mix);
  for (const MixStage& stage : stages)
    text += fmt::format("; {}{}: {}", stage_mark, stage.first_step, description_of_mix(stage.mix));
  for (const auto& [first, count] : skipped.ranges())
    text += fmt::format("; {}{} to {}", skip_mark, first, first + count - 1);
  return text;
}

std::optional<std::string> change_of_past(const std::string& saved, const std::string& now,
                                          std::int64_t steps) {
  const PlanSoFar before(saved, steps);
  const PlanSoFar after(now, steps);
  if (before.mix != after.mix) {
    if (!shares_a_source(before.mix, after.mix)) return "";
    return fmt::format(
        "the first mix cannot change; keep it as it was, and give new weights or sources in a "
        "stage from step {} on",
        std::max<std::int64_t>(steps, 1));
  }
  const auto refusal = [&](const char* what, std::int64_t step) {
    return fmt::format(
        "{} {}, but the run is at step {}; change the plan only from there on, or resume from a "
        "checkpoint of step {} or earlier",
        what, step, steps, step);
  };
  if (const auto step = first_unlike(before.stages, after.stages))
    return refusal("the stages differ from step", *step);
  if (auto step = first_unlike(before.skips, after.skips)) {
    if (before.skips.contains(*step) && after.skips.contains(*step))
      step = std::min(before.skips.at(*step), after.skips.at(*step));
    return refusal("only one of them skips step", *step);
  }
  return std::nullopt;
}

}  // namespace weft::detail
