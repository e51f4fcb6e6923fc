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

/// A checksum of each piece that this rank would write, in the plan's order. A stream's counts as
/// empty.
std::vector<std::string> checksums_of_pieces(const SavePlan& plan, const FlatState& flat);

/// A copy of all that a rank writes, so that the state may change meanwhile.
class Snapshot {
 public:
  /// It keeps its memory from call to call, and points at the plan. Collective, and throws on all
  /// ranks.
  void capture(const Communicator& ranks, const SavePlan& plan, const FlatState& flat);

  [[nodiscard]] const SavePlan& plan() const { return *plan_; }

  /// As `write_shards`. Any thread may call it.
  [[nodiscard]] FileRecords write(const std::filesystem::path& folder);

  /// The same for one file, which may be a twin's.
  void write(File file, const PlannedFile& planned, FileRecords& records);

  /// The bytes of a file that has been written; or null, if it is not of this snapshot.
  [[nodiscard]] std::shared_ptr<const std::byte> image_of(const std::string& name) const;

 private:
  const SavePlan* plan_ = nullptr;
  std::map<std::string, std::int64_t> starts_;  // of the files, in the memory
  std::shared_ptr<std::byte> memory_;
  std::int64_t capacity_ = -1;
  bool is_pinned_ = false;
};

}  // namespace weft::detail
