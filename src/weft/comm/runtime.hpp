#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <string>

#include "weft/comm/communicator.hpp"

namespace weft {

struct RuntimeOptions {
  /// Whether SIGUSR1, SIGTERM and Ctrl-C set `stop_requested` in place of ending the process.
  /// Turn it off in a program that never asks.
  bool catch_stop_signals = true;

  /// A collective that lasts longer ends the job, naming the operation. Zero means no limit.
  /// The environment variable `WEFT_TIMEOUT`, in seconds, overrides it.
  std::chrono::seconds timeout{1800};
};

/// Starts MPI and then Kokkos, or adopts those that the application started, and stops what it
/// started. Make one, before any other Weft object, and let it outlive them.
class Runtime {
 public:
  /// Collective over the job. Takes Kokkos's `--kokkos-` arguments out of `argv`.
  Runtime(int& argc, char**& argv, const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  /// Collective. If an exception takes only some ranks here, they do not wait for the others, and
  /// the launcher ends the job when they exit.
  ~Runtime();

  /// All ranks of the job.
  [[nodiscard]] const Communicator& world() const;

  /// Where this rank's kernels run, for logs: "Kokkos OpenMP, 4 threads, AVX2".
  [[nodiscard]] std::string describe() const;

  /// Whether any rank has received a stop signal. Collective over the job: all get one answer.
  [[nodiscard]] bool stop_requested() const;

  /// Prints the error that ends the program on stderr: once if all ranks are failing, and else from
  /// each rank that is. Call it from the outermost handler, and communicate no more.
  void report_failure(const std::exception& error);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
