#include "weft/comm/detail/mpi/mpi_session.hpp"

#include <sched.h>

#include <algorithm>
#include <optional>
#include <thread>
#include <vector>

#include "weft/comm/detail/mpi/mpi_transport.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {

struct MpiSession::Impl {
  bool started_here = false;
  MPI_Comm job = MPI_COMM_NULL;  // nothing else is ever pending on it, so leaving cannot mismatch
  std::optional<bool> all_left;
};

MpiSession::MpiSession(int& argc, char**& argv) : impl_(std::make_unique<Impl>()) {
  int finalized = 0;
  int initialized = 0;
  MPI_Finalized(&finalized);
  MPI_Initialized(&initialized);
  if (finalized != 0) bad_input("MPI has been stopped and cannot restart; make one Runtime only");
  if (initialized == 0) {
    int granted = MPI_THREAD_SINGLE;
    check_mpi(MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &granted), "MPI_Init_thread");
    if (granted < MPI_THREAD_FUNNELED) {
      bad_input("this MPI does not allow threads (MPI_THREAD_FUNNELED); use a build that does");
    }
    impl_->started_here = true;
  }
  check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &impl_->job), "MPI_Comm_dup");
  check_mpi(MPI_Comm_set_errhandler(impl_->job, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
}

MpiSession::~MpiSession() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized != 0 || impl_->all_left == false) return;
  MPI_Comm_free(&impl_->job);
  if (impl_->started_here) MPI_Finalize();
}

std::unique_ptr<Transport> MpiSession::make_world() const {
  MPI_Comm world = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(impl_->job, &world), "MPI_Comm_dup");
  return std::make_unique<MpiTransport>(world);
}

int MpiSession::cores_of_own() const {
  MPI_Comm node_comm = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(impl_->job, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node_comm),
            "MPI_Comm_split_type");
  MpiTransport node(node_comm);

  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) CPU_ZERO(&allowed);
  std::vector<std::int32_t> claims(CPU_SETSIZE);
  for (std::size_t core = 0; core < claims.size(); ++core) {
    claims[core] = CPU_ISSET(core, &allowed) ? 1 : 0;
  }
  node.all_reduce(claims.data(), std::ssize(claims), ElementType::i32, Reduction::sum, nullptr);

  int rivals = 1;
  for (std::size_t core = 0; core < claims.size(); ++core) {
    if (CPU_ISSET(core, &allowed)) rivals = std::max(rivals, claims[core]);
  }
  return std::max(1, CPU_COUNT(&allowed) / rivals);
}

bool MpiSession::all_are_leaving(std::chrono::seconds patience) {
  if (impl_->all_left) return *impl_->all_left;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  MPI_Request request = MPI_REQUEST_NULL;
  int done = 0;
  int status = MPI_Ibarrier(impl_->job, &request);
  while (status == MPI_SUCCESS && done == 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    status = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  }
  impl_->all_left = done != 0;
  return done != 0;
}

}  // namespace weft::detail
