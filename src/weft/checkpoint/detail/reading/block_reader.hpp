#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "weft/checkpoint/detail/loading/read_task.hpp"
#include "weft/comm/detail/patterns/heartbeat.hpp"

namespace weft::detail {

/// Reads stored pieces in *blocks* of their row-major elements.
class BlockReader {
 public:
  explicit BlockReader(std::int64_t block_bytes) : block_bytes_(block_bytes) {}
  BlockReader(const BlockReader&) = delete;
  BlockReader& operator=(const BlockReader&) = delete;
  virtual ~BlockReader() = default;

  /// Comes before the reads of these tasks, if their files may be on other nodes. Collective.
  virtual void prepare(const Communicator& /*ranks*/, std::span<const ReadTask> /*tasks*/) {}

  /// Opens and checks the file of the task's piece, unless it is open.
  virtual void open_for(const ReadTask& task) = 0;

  virtual void read(const ReadTask& task, std::int64_t block, std::byte* target) = 0;

  /// The same for a target that is not needed in the caches.
  virtual void read_in_bulk(const ReadTask& task, std::int64_t block, std::byte* target) {
    read(task, block, target);
  }

  /// Checks what `read` could not check at once, and returns the faults that this rank has found.
  /// Collective.
  virtual std::map<FileId, std::string> audit(Heartbeat& /*heartbeat*/) { return {}; }

  /// The same, but throws on all ranks.
  void require_sound(Heartbeat& heartbeat) {
    const std::map<FileId, std::string> faults = audit(heartbeat);
    heartbeat.ranks().together([&] {
      if (!faults.empty()) throw Error(Error::Kind::damaged, faults.begin()->second);
    });
  }

  /// Takes away what the reads so far have left for `audit` to check. Any reader of the same
  /// checkpoint can be given it, also in a later launch.
  virtual std::string take_audit_notes() { return {}; }
  virtual void add_audit_notes(std::string_view /*notes*/) {}

  /// The task's elements in a block.
  [[nodiscard]] Run run_of(const ReadTask& task, std::int64_t block) const {
    const std::int64_t width = size_of(task.type);
    const std::int64_t start = block * block_bytes_;
    return {start / width, std::min(block_bytes_, task.location.bytes - start) / width};
  }

  [[nodiscard]] std::int64_t block_bytes() const { return block_bytes_; }

  std::int64_t bytes_read = 0;
  std::int64_t files_opened = 0;

 private:
  std::int64_t block_bytes_;
};

}  // namespace weft::detail
