#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "weft/comm/communicator.hpp"
#include "weft/state/state.hpp"

namespace weft {

/// Writes checkpoints, one at a time. It keeps its plan for as long as the states' descriptions
/// stay the same, and its buffers. Every call is collective, and an Error is thrown on all ranks.
class CheckpointWriter {
 public:
  explicit CheckpointWriter(const Communicator& ranks);
  CheckpointWriter(CheckpointWriter&& other) noexcept;
  CheckpointWriter& operator=(CheckpointWriter&& other) noexcept;

  /// Waits for a save that was started, and ends the job if that fails. With an exception on its
  /// way, it drops that save instead.
  ~CheckpointWriter();

  /// Writes `state` as the checkpoint `folder`, which appears whole or not at all, and replaces an
  /// earlier checkpoint of that name. Holes, overlaps and disagreements between ranks are found
  /// before anything is written. On return it is on the disk.
  void save(const std::filesystem::path& folder, const State& state);

  /// The same, but returns once it has a copy of this rank's share, which a thread then writes. The
  /// checkpoint appears during a later call, so call `poll` now and then.
  void start_save(const std::filesystem::path& folder, const State& state);

  /// Whether no save is under way. Moves one along, and throws its Error.
  bool poll();

  /// Returns when none is.
  void wait();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
