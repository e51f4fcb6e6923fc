#pragma once

#include <memory>

#include "weft/checkpoint/detail/foreign/crc_audit.hpp"
#include "weft/checkpoint/detail/foreign/listing.hpp"
#include "weft/checkpoint/detail/loading/load_planner.hpp"
#include "weft/checkpoint/detail/reading/block_reader.hpp"
#include "weft/checkpoint/detail/reading/chain.hpp"
#include "weft/core/detail/io/stamps.hpp"

namespace weft::detail {

/// What describes a checkpoint of any format, shared out among the ranks.
class OpenCheckpoint {
 public:
  /// Collective.
  OpenCheckpoint(const Communicator& group, const std::filesystem::path& given);
  OpenCheckpoint(const Communicator& group, Chain links);

  /// It keeps about `most_open` files open. What this has found sound, it does not check again.
  [[nodiscard]] std::unique_ptr<BlockReader> new_reader(std::size_t most_open = 1);

  /// Collective.
  [[nodiscard]] CheckpointInfo info() const;

  /// Runs `work`, which reads the checkpoint and fails on all ranks or none. If the checkpoint was
  /// removed or written to meanwhile, that is the Error, and not what `work` made of it.
  /// Collective.
  void while_unchanged(const std::function<void()>& work) const;
  void require_unchanged() const;

  [[nodiscard]] PlannerView view() const;

  /// This rank's part of one link's own index. Collective.
  [[nodiscard]] Index index_of(const Link& link) const;

  Communicator ranks;
  std::filesystem::path path;
  Manifest manifest;               ///< Of another program's, only the block size and the values.
  Chain chain;                     ///< Of Weft's own. The last link is this checkpoint.
  std::optional<Listing> foreign;  ///< Without its index and values.
  Planners planners;
  Index index;  ///< Of the tensors that this rank plans.
  std::set<CrcAudit::Id> sound;
  std::map<std::string, std::string> unchecked;  ///< What `verify` could not read, and why.

 private:
  void open_own();
  void open_foreign();

  InputWatch watch_;  // rank 0's
};

}  // namespace weft::detail
