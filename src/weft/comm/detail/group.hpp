#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/comm/detail/calls/transport.hpp"
#include "weft/comm/detail/nccl/backend.hpp"
#include "weft/comm/detail/settings/tuning.hpp"
#include "weft/comm/detail/watchdog.hpp"

namespace weft::detail {

class MpiTransport;
struct CallBuffers;

/// What all the groups of a Runtime share.
struct Job {
  int rank = 0;  ///< Messages name this, since it is what the launcher's output shows.
  int node = 0;  ///< The lowest rank that shares memory with this one.
  std::shared_ptr<Watchdog> watchdog;

  bool is_connected = false;          ///< Whether the back end has been chosen.
  std::shared_ptr<NcclBackend> nccl;  ///< Null on the MPI back end.
  Tuning tuning;
  bool checks = false;
  bool shares_memory = true;
  int exchange_levels = 0;         ///< Of sparse exchanges; 0 leaves it to the cost model.
  bool is_outside_a_mesh = false;  ///< If so, it may reach its end long before the other ranks.
  bool has_agreed_on_failure = false;
  bool stages_views = false;  ///< Whether MPI needs a host copy of a View.
};

/// What the copies of a Communicator share.
struct Group {
  std::shared_ptr<Job> job;
  std::string name;
  int rank = 0;
  int size = 1;

  /// Moves host memory. Sizes, errors and other small agreements always go this way.
  std::shared_ptr<MpiTransport> control;

  /// Moves Views. The same as `control` on the MPI back end.
  std::shared_ptr<Transport> data;

  /// As many as have been in use at once.
  std::vector<std::shared_ptr<CallBuffers>> buffers;

  /// Comes before anything that may wait for other ranks. They may be waiting for sends that NCCL
  /// has not been given yet, so those leave now.
  [[nodiscard]] Watchdog::Watch watch(const char* operation) const {
    if (job->nccl) job->nccl->flush();
    return {*job->watchdog, operation, name};
  }
};

/// A group that can make host calls. Local.
Communicator make_group(std::shared_ptr<Job> job, std::string name,
                        std::shared_ptr<MpiTransport> control);

/// Lets it move Views too, if the job has a back end. Collective over the group.
void connect(const Communicator& group);

/// `Communicator::split`, where a rank with a negative colour joins no group.
std::optional<Communicator> split_some(const Communicator& parent, int colour, int key,
                                       std::string name);

/// Runs a valid call on host memory. Collective.
void run_on_host(const Communicator& comm, const Call& call);

}  // namespace weft::detail
