#pragma once

#include <set>
#include <string>
#include <vector>

#include "weft/comm/detail/settings/group_plan.hpp"

namespace weft::detail {

/// A job's settings file, and the record of which groups have used it. All calls are local.
class Tuning {
 public:
  Tuning() = default;

  /// With `warns`, whatever does not apply as written causes a warning.
  Tuning(SettingsFile file, const NcclFacts& nccl, const CommOptions& options, bool warns);

  /// For a group that is about to be made.
  GroupPlan plan_for(const std::string& group);

  /// Throws if the file lists a group that is not Paddle's, one of the axes or a join of them such
  /// as "dp_tp", or one that the program has made or announced. Only the first mesh is checked.
  void check_groups(const std::vector<std::string>& axes);

  /// Prints the groups that the file lists and nothing has made, once.
  void mention_unused();

  /// For each group made so far, and then for those that the file lists in vain.
  [[nodiscard]] std::vector<CommSetting> report() const;

 private:
  [[nodiscard]] std::vector<std::string> unused_groups() const;
  void warn_of(const std::string& text) const;

  SettingsFile file_;
  NcclFacts nccl_;
  std::vector<std::string> announced_;
  bool warns_ = false;
  bool reports_ = false;
  bool has_checked_ = false;
  bool has_mentioned_unused_ = false;
  std::set<std::string> made_;
  std::vector<CommSetting> report_;
};

}  // namespace weft::detail
