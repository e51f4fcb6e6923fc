#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "weft/checkpoint/reader.hpp"
#include "weft/mesh/mesh.hpp"

namespace weft {

struct CheckpointsOptions {
  /// How many to keep; 0 keeps all. An old one is removed only after a new one is on the disk.
  int keep_last = 3;

  /// Steps that are multiples of this are kept as well; 0 keeps none.
  std::int64_t keep_every = 0;

  /// How long to wait for another job to let go of the folder. The ranks of a launcher that was
  /// killed live on for a moment. A job on another node that shows no sign of life is given 12 s.
  std::chrono::seconds lock_patience{15};

  /// A folder in this node's own memory or disk, which may differ between ranks. Saves then go to
  /// this *local tier*, with a copy in another failure group, and only some are *flushed* to the
  /// shared folder. By default it is WEFT_LOCAL_DIR; an empty path means none.
  std::optional<std::filesystem::path> local_dir = std::nullopt;

  /// Every Nth local checkpoint is flushed in the background; 0 for none. So are those of
  /// `keep_every`, one that is made after a stop signal, and the last.
  int flush_every = 10;

  /// Whether the local tier keeps parity in place of copies. Among 8 failure groups that takes 1/7
  /// of the space of copies, and survives the loss of any one.
  bool parity = false;

  /// Whether a save may be an *increment*, which leaves out the tensors and the rows of tables that
  /// have not changed since the save before, and so needs that checkpoint beside it.
  bool incremental = false;
};

/// The checkpoints of one run: `folder/step-N`. Every call but `path_of`, `report` and
/// `check_lock` is collective.
class Checkpoints {
 public:
  /// Makes the folder, locks it against other live jobs, and clears what a crash left in it.
  Checkpoints(const Communicator& ranks, const std::filesystem::path& folder,
              const CheckpointsOptions& options = {});
  Checkpoints(const Mesh& mesh, const std::filesystem::path& folder,
              const CheckpointsOptions& options = {})
      : Checkpoints(mesh.all(), folder, options) {}
  Checkpoints(Checkpoints&& other) noexcept;
  Checkpoints& operator=(Checkpoints&& other) noexcept;

  /// With a local tier it is collective: it flushes, and then clears the nodes' folders. With an
  /// exception on its way, it leaves them for the next job.
  ~Checkpoints();

  /// Those of the `step-N` folders, ascending. A save that is under way has none yet. Collective
  /// too. One that only the local tier has is not among them.
  [[nodiscard]] std::vector<std::int64_t> steps() const;

  [[nodiscard]] std::filesystem::path path_of(std::int64_t step) const;

  // As a CheckpointWriter's, and the destructor waits likewise. `step` is the same on all ranks,
  // and not before the newest saved step. With a local tier, `poll` says whether a new save could
  // start at once, though a flush may still be under way; `wait` waits for that too.
  void save(std::int64_t step, const State& state);
  void start_save(std::int64_t step, const State& state);
  bool poll();
  void wait();

  /// Waits, and then makes sure that the shared folder has the checkpoint that was last saved or
  /// restored; before either, the newest that an earlier job left on these nodes. Returns the
  /// shared folder's newest step, if it has any.
  std::optional<std::int64_t> flush();

  /// Loads the newest checkpoint of either tier and returns its step, or nothing if there is none.
  /// A damaged one is reported in a Message and renamed to `step-N.damaged`, once an older one has
  /// loaded in its place. If all are damaged, that is an Error and nothing is renamed.
  std::optional<std::int64_t> restore_latest(State& state, const LoadOptions& options = {});

  /// The same for a state whose parts depend on what was saved. All ranks call `state_for` for each
  /// checkpoint that is tried, and it throws on all of them or on none.
  std::optional<std::int64_t> restore_latest(
      const std::function<State(const CheckpointInfo&)>& state_for,
      const LoadOptions& options = {});

  /// Throws an `io` Error if the folder has been moved, removed or taken over by another job. Saves
  /// do so too; call it before writing files of your own beside them. Local: only rank 0 can tell.
  void check_lock() const;

  /// Of the load that `restore_latest` last made.
  [[nodiscard]] const LoadReport& report() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
