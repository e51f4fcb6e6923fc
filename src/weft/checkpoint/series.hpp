#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "weft/mesh/mesh.hpp"
#include "weft/state/state.hpp"

namespace weft {

struct CheckpointsOptions {
  /// How many to keep; 0 keeps all. An old one is removed only after a new one is on the disk.
  int keep_last = 3;

  /// How long to wait for another job to let go of the folder. The ranks of a launcher that was
  /// killed live on for a moment.
  std::chrono::seconds lock_patience{15};
};

/// The checkpoints of one run: `folder/step-N`. Every call is collective over the mesh.
class Checkpoints {
 public:
  /// Makes the folder, locks it against other live jobs, and clears what a crash left in it.
  Checkpoints(const Mesh& mesh, const std::filesystem::path& folder,
              const CheckpointsOptions& options = {});
  Checkpoints(Checkpoints&& other) noexcept;
  Checkpoints& operator=(Checkpoints&& other) noexcept;
  ~Checkpoints();

  /// The saved steps, ascending.
  [[nodiscard]] std::vector<std::int64_t> steps() const;

  /// `step` is the same on all ranks, and not before the newest saved step.
  void save(std::int64_t step, const State& state);

  /// Loads the newest checkpoint and returns its step, or nothing if there is none. A damaged one
  /// is reported on stderr and renamed to `step-N.damaged`, once an older one has loaded in its
  /// place. If all are damaged, that is an Error and nothing is renamed.
  std::optional<std::int64_t> restore_latest(State& state);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
