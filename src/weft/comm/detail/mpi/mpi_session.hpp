#pragma once

#include <chrono>
#include <memory>

#include "weft/comm/detail/transport.hpp"

namespace weft::detail {

/// Starts MPI unless the application has, and stops what it started.
class MpiSession {
 public:
  /// Collective over the job.
  MpiSession(int& argc, char**& argv);
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession();

  /// A private duplicate of MPI_COMM_WORLD. Collective.
  [[nodiscard]] std::unique_ptr<Transport> make_world() const;

  /// The cores that this rank may run on, divided among the ranks that may run on them too.
  /// Collective.
  [[nodiscard]] int cores_of_own() const;

  /// Says that this rank is leaving, and waits up to `patience` for all others to say so. If they
  /// do not, MPI is never stopped, and the launcher ends the job when this process exits. Only
  /// the first call communicates.
  bool all_are_leaving(std::chrono::seconds patience);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft::detail
