#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

namespace weft::detail {

class MpiTransport;

/// A rank's place among those that share its memory.
struct NodeShare {
  std::string host;
  int first_rank = 0;  ///< In the job.
  int node_rank = 0;
  std::vector<int> cores;  ///< Those that it may run on.
  int own_cores = 1;       ///< Their number, divided among the ranks that may run on them too.
};

/// Starts MPI unless the application has, and stops what it started.
class MpiSession {
 public:
  /// Collective over the job.
  MpiSession(int& argc, char**& argv, bool wants_thread_multiple);
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession();

  /// A private duplicate of MPI_COMM_WORLD. Collective.
  [[nodiscard]] std::shared_ptr<MpiTransport> make_world() const;

  /// Collective.
  [[nodiscard]] NodeShare share_of_node() const;

  /// Such as "Open MPI v4.1.4".
  [[nodiscard]] static std::string version();

  /// Says that this rank is leaving after a failure, and waits up to `patience` to hear the same
  /// from all others. If it does not, MPI is never stopped, and the launcher ends the job when this
  /// process exits. Only the first call communicates.
  bool all_are_failing(std::chrono::milliseconds patience);

  /// Sleeps until all ranks are leaving, and returns whether none of them has failed.
  bool all_have_finished();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft::detail
