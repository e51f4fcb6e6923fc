#include "weft/comm/mpi.hpp"

#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/mpi/mpi_transport.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft {

Communicator from_mpi(const Runtime& runtime, MPI_Comm comm, std::string name) {
  int is_inter = 0;
  if (comm != MPI_COMM_NULL) MPI_Comm_test_inter(comm, &is_inter);
  if (comm == MPI_COMM_NULL || is_inter != 0) {
    detail::bad_input("group '{}': the MPI communicator is {}; give an ordinary one, on its ranks",
                      name, is_inter != 0 ? "an intercommunicator" : "MPI_COMM_NULL");
  }
  const std::shared_ptr<detail::Job>& job = detail::group_of(runtime.world()).job;
  if (job->nccl) job->nccl->flush();
  std::unique_ptr<detail::MpiTransport> control;
  {
    const detail::Watchdog::Watch watch(*job->watchdog, "from_mpi", name);
    control = std::make_unique<detail::MpiTransport>(detail::duplicate_of(comm));
  }
  Communicator group = detail::make_group(job, std::move(name), std::move(control));
  detail::connect(group);
  return group;
}

MPI_Comm to_mpi(const Communicator& group) {
  const detail::Group& inner = detail::group_of(group);
  const auto watch = inner.watch("to_mpi");
  MPI_Comm comm = detail::duplicate_of(inner.control->handle());
  detail::check_mpi(MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL), "MPI_Comm_set_errhandler");
  return comm;
}

}  // namespace weft
