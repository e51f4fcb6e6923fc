#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/comm/options.hpp"

namespace weft {

struct RuntimeOptions {
  /// Whether SIGUSR1, SIGTERM and Ctrl-C set `stop_requested` in place of ending the process.
  /// Turn it off in a program that never asks.
  bool catch_stop_signals = true;

  /// An operation that waits longer for other ranks ends the job, naming itself and its group. Zero
  /// means no limit. The environment variable `WEFT_TIMEOUT`, in seconds, overrides it.
  std::chrono::seconds timeout{1800};

  CommOptions comm = {};

  /// For a program that needs MPI to learn its CommOptions: `comm` is ignored, and Views must
  /// wait for `Runtime::connect`, which also throws if there is no GPU or a bad `WEFT_` variable.
  bool connect_later = false;

  /// For a program whose other threads call MPI themselves: if Weft starts MPI, it asks for
  /// `MPI_THREAD_MULTIPLE`. `MPI_Query_thread` tells whether that was granted.
  bool mpi_thread_multiple = false;
};

/// Where a rank runs.
struct Placement {
  std::string host;
  int node = 0;            ///< The lowest rank that shares memory with this one.
  std::vector<int> cores;  ///< Those that it may run on.
  int gpu = -1;            ///< Among those that the process sees; -1 for none.
  std::string gpu_name;
  std::string gpu_uuid;
};

/// A library that Weft runs on.
struct Component {
  std::string name;
  std::string version;
};

/// Starts MPI and then Kokkos, or adopts those that the application started, and stops what it
/// started. The nth rank of a node gets its nth GPU, unless Kokkos was given one. Make one Runtime,
/// before any other Weft object, and let it outlive them. Calls are local unless they say
/// otherwise.
class Runtime {
 public:
  /// Collective over the job. Takes Kokkos's `--kokkos-` arguments out of `argv`.
  Runtime(int& argc, char**& argv, const RuntimeOptions& options = {});
  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  /// Collective. If an exception takes only some ranks here, they do not wait for the others, and
  /// the launcher ends the job when they exit.
  ~Runtime();

  /// Chooses the back end, after `connect_later`. Collective, and allowed once.
  void connect(const CommOptions& options);

  /// All ranks of the job.
  [[nodiscard]] const Communicator& world() const;

  /// The one in use; `automatic` until there is one.
  [[nodiscard]] Backend backend() const;

  /// Where this rank's kernels run, for logs: "Kokkos OpenMP, 4 threads, AVX2".
  [[nodiscard]] std::string summary() const;

  [[nodiscard]] const Placement& placement() const;

  /// MPI and Kokkos, and NCCL and CUDA if the build has them.
  [[nodiscard]] std::vector<Component> components() const;

  /// What became of each key of the settings file: for the groups that this rank has joined so far,
  /// and then for the others that the file lists.
  [[nodiscard]] std::vector<CommSetting> comm_settings() const;

  /// Whether any rank has received a stop signal. Collective over the job: all get one answer.
  [[nodiscard]] bool stop_requested() const;

  /// The same among some ranks, such as those of a mesh that leaves others out. Collective over
  /// them.
  [[nodiscard]] bool stop_requested(const Communicator& ranks) const;

  /// Whether this rank has received one, for a program that tells the others in a message of its
  /// own. Local.
  [[nodiscard]] bool stop_signalled() const;

  /// Reports the error that ends the program in a Message: once if all ranks are failing, and else
  /// from each rank that is. It waits a few seconds at most to learn which. Call it from the
  /// outermost handler, and communicate no more.
  void report_failure(const std::exception& error);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
