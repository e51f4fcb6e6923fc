#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "weft/checkpoint/detail/saving/shard_file.hpp"
#include "weft/comm/detail/patterns/deferred_failure.hpp"

namespace weft::detail {

/// Writes and syncs this rank's files in `folder`, straight from the state. It takes the rounds of
/// all streams, also after a failure.
FileRecords write_shards(const std::filesystem::path& folder, const SavePlan& plan,
                         const FlatState& flat, DeferredFailure& failure);

/// A copy of all that a rank writes, so that the state may change meanwhile.
class Snapshot {
 public:
  /// Takes the rounds of all streams, also after a failure. It keeps its memory from call to call.
  void capture(const SavePlan& plan, const FlatState& flat, DeferredFailure& failure);

  /// As `write_shards`. Any thread may call it.
  [[nodiscard]] FileRecords write(const std::filesystem::path& folder, const SavePlan& plan) const;

 private:
  std::shared_ptr<std::byte> memory_;
  std::int64_t capacity_ = -1;
  bool is_pinned_ = false;
};

}  // namespace weft::detail
