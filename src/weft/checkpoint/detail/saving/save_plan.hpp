#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/checkpoint/detail/saving/file_plan.hpp"

namespace weft::detail {

/// What this rank writes. It depends only on the descriptions, and on the sizes of objects.
class SavePlan {
 public:
  SavePlan() = default;

  /// With each rank's failure group, what has a twin goes in files that the twin writes too.
  explicit SavePlan(std::vector<int> failure_groups) : failure_groups_(std::move(failure_groups)) {}

  /// Checks the ranks' items against one another, and plans anew as far as any have changed since
  /// the last call. Collective.
  void update(const Communicator& ranks, std::span<const Item> items);

  std::vector<PlannedFile> files;
  std::vector<PlannedFile> twin_files;  ///< Those of other ranks that this one can write as well.
  int own_index_file = -1;              ///< Its number, on a planner.
  std::string index;                    ///< Its bytes.

 private:
  void lay_out_files(const Communicator& ranks, std::span<const Item> items);

  std::vector<int> failure_groups_;
  std::optional<std::string> described_;
  std::optional<std::vector<std::int64_t>> object_sizes_;
  std::vector<Slice> slices_;
};

/// Throws on all ranks unless they have the same. Collective.
void require_same_values(const Communicator& ranks, const SharedValues& values);

}  // namespace weft::detail
