#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/checkpoint/detail/saving/file_plan.hpp"

namespace weft::detail {

/// What this rank writes. It depends only on the descriptions, and on the sizes of objects.
class SavePlan {
 public:
  /// Checks the ranks' items against one another, and plans anew as far as any have changed since
  /// the last call. Collective.
  void update(const Communicator& ranks, std::span<const Item> items);

  std::vector<PlannedFile> files;
  int index_files = 0;
  int own_index_file = -1;  ///< Its number, on a planner.
  std::string index;        ///< Its bytes.

 private:
  std::optional<std::string> described_;
  std::optional<std::vector<std::int64_t>> object_sizes_;
  std::vector<Slice> slices_;
};

/// Throws on all ranks unless they have the same. Collective.
void require_same_values(const Communicator& ranks, const SharedValues& values);

}  // namespace weft::detail
