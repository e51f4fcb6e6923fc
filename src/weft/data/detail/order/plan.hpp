#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/data/loader_options.hpp"

// A run's *plan* is its mix, its stages and its skipped steps. A checkpoint holds it as text.
namespace weft::detail {

/// More samples, or steps, than any run has.
inline constexpr std::int64_t endless = std::int64_t{1} << 62U;

/// Steps that are passed over.
class SkippedSteps {
 public:
  SkippedSteps() = default;

  /// In any order, and they may overlap. Throws unless all lie between 0 and `limit`.
  SkippedSteps(std::vector<Segment> ranges, std::int64_t limit);

  /// The longest range around `step`, if that is skipped.
  [[nodiscard]] std::optional<Segment> around(std::int64_t step) const;

  /// Ascending, and with steps between them.
  [[nodiscard]] std::span<const Segment> ranges() const { return ranges_; }

 private:
  std::vector<Segment> ranges_;
};

/// Equal for the same data, wherever it lies.
std::string description_of(const Tokens& tokens);

/// Of a plan. That of a mix alone is what every release has stored.
std::string description_of(const Mix& mix, std::span<const MixStage> stages = {},
                           const SkippedSteps& skipped = {});

/// Nothing if two described plans agree on the first `steps` steps. Else what differs and what to
/// do, or no text if they are simply about other data.
std::optional<std::string> change_of_past(const std::string& saved, const std::string& now,
                                          std::int64_t steps);

}  // namespace weft::detail
