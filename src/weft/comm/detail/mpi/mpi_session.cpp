#include "weft/comm/detail/mpi/mpi_session.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <sstream>
#include <thread>
#include <vector>

#include "weft/comm/detail/mpi/mpi_transport.hpp"
#include "weft/comm/detail/startup/launcher.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/memory/keep_until_exit.hpp"
#include "weft/core/detail/text/join.hpp"

namespace weft::detail {

struct MpiSession::Impl {
  bool started_here = false;
  MPI_Comm job = MPI_COMM_NULL;  // nothing else is ever pending on it, so leaving cannot mismatch
  std::optional<bool> all_fail;
  std::array<int, 2> any_failed_then_finished{};

  /// Returns whether all ranks have come by the deadline.
  bool leave(bool has_failed, std::chrono::steady_clock::time_point deadline) {
    any_failed_then_finished.at(has_failed ? 0 : 1) = 1;
    MPI_Request request = MPI_REQUEST_NULL;
    int done = 0;
    int status = MPI_Iallreduce(MPI_IN_PLACE, any_failed_then_finished.data(), 2, MPI_INT, MPI_MAX,
                                job, &request);
    while (status == MPI_SUCCESS && done == 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      status = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    return done != 0;
  }
};

MpiSession::MpiSession(int& argc, char**& argv, bool wants_thread_multiple)
    : impl_(std::make_unique<Impl>()) {
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (mpi_has_stopped())
    bad_input("MPI has been stopped and cannot restart; make one Runtime only");
  if (initialized == 0) {
    warn_if_srun_has_no_pmix();
    int granted = MPI_THREAD_SINGLE;
    const int wanted = wants_thread_multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED;
    check_mpi(MPI_Init_thread(&argc, &argv, wanted, &granted), "MPI_Init_thread");
    if (granted < MPI_THREAD_FUNNELED) {
      bad_input("this MPI does not allow threads (MPI_THREAD_FUNNELED); use a build that does");
    }
    impl_->started_here = true;
  }
  impl_->job = duplicate_of(MPI_COMM_WORLD);
  check_mpi(MPI_Comm_set_errhandler(impl_->job, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
}

MpiSession::~MpiSession() {
  if (mpi_has_stopped()) return;
  if (impl_->all_fail == false) {
    keep_until_exit(std::move(impl_));
    return;
  }
  MPI_Comm_free(&impl_->job);
  if (impl_->started_here) MPI_Finalize();
}

std::shared_ptr<MpiTransport> MpiSession::make_world() const {
  return std::make_shared<MpiTransport>(duplicate_of(impl_->job));
}

NodeShare MpiSession::share_of_node() const {
  MPI_Comm node_comm = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(impl_->job, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node_comm),
            "MPI_Comm_split_type");
  const MpiTransport node(node_comm);

  NodeShare share;
  std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
  int length = 0;
  check_mpi(MPI_Get_processor_name(host.data(), &length), "MPI_Get_processor_name");
  share.host = host.data();
  share.node_rank = node.rank();
  check_mpi(MPI_Comm_rank(impl_->job, &share.first_rank), "MPI_Comm_rank");
  check_mpi(MPI_Bcast(&share.first_rank, 1, MPI_INT, 0, node_comm), "MPI_Bcast");

  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) CPU_ZERO(&allowed);
  std::vector<int> ranks_on_core(CPU_SETSIZE);
  for (std::size_t core = 0; core < ranks_on_core.size(); ++core) {
    ranks_on_core[core] = CPU_ISSET(core, &allowed) ? 1 : 0;
    if (ranks_on_core[core] != 0) share.cores.push_back(static_cast<int>(core));
  }
  check_mpi(
      MPI_Allreduce(MPI_IN_PLACE, ranks_on_core.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, node_comm),
      "MPI_Allreduce");
  int ranks_per_core = 1;
  for (const int core : share.cores)
    ranks_per_core = std::max(ranks_per_core, ranks_on_core[static_cast<std::size_t>(core)]);
  share.own_cores = std::max(1, CPU_COUNT(&allowed) / ranks_per_core);
  return share;
}

std::string MpiSession::version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check_mpi(MPI_Get_library_version(text.data(), &length), "MPI_Get_library_version");
  const std::string whole = text.data();
  std::istringstream words(whole.substr(0, whole.find_first_of(",\n")));
  return join_text(std::vector(std::istream_iterator<std::string>(words), {}), " ");
}

bool MpiSession::all_are_failing(std::chrono::milliseconds patience) {
  if (!impl_->all_fail) {
    impl_->all_fail = impl_->leave(true, std::chrono::steady_clock::now() + patience) &&
                      impl_->any_failed_then_finished[1] == 0;
  }
  return *impl_->all_fail;
}

bool MpiSession::all_have_finished() {
  return mpi_has_stopped() || (impl_->leave(false, std::chrono::steady_clock::time_point::max()) &&
                               impl_->any_failed_then_finished[0] == 0);
}

}  // namespace weft::detail
