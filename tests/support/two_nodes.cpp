// Loaded with LD_PRELOAD. It makes the lower and the upper half of a job two nodes, and at the end
// prints what rank 0 sent from one to the other. A *round* is a collective that spans both, or the
// messages that are started before the rank next waits for one.

#include <mpi.h>

#include <cstdint>
#include <cstdio>

namespace {

std::int64_t rounds = 0;
std::int64_t messages = 0;
std::int64_t bytes = 0;
bool is_in_round = false;
bool is_first_rank = false;

int world_rank_of(MPI_Comm comm, int rank) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  PMPI_Comm_group(comm, &group);
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  int translated = 0;
  PMPI_Group_translate_ranks(group, 1, &rank, world, &translated);
  PMPI_Group_free(&group);
  PMPI_Group_free(&world);
  return translated;
}

int node_of(MPI_Comm comm, int rank) {
  int size = 0;
  PMPI_Comm_size(MPI_COMM_WORLD, &size);
  return 2 * world_rank_of(comm, rank) / size;
}

int own_rank(MPI_Comm comm) {
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  return rank;
}

bool is_remote(MPI_Comm comm, int rank) {
  return node_of(comm, rank) != node_of(comm, own_rank(comm));
}

void count_collective(MPI_Comm comm) {
  int size = 0;
  PMPI_Comm_size(comm, &size);
  if (!is_remote(comm, 0) && !is_remote(comm, size - 1)) return;
  ++rounds;
  is_in_round = false;
}

// Not in MPI_Finalize, which a build with sanitizers defines for itself.
[[gnu::destructor]] void print_counts() {
  if (!is_first_rank) return;
  std::printf("rounds: %lld\nmessages: %lld\nbytes: %lld\n", static_cast<long long>(rounds),
              static_cast<long long>(messages), static_cast<long long>(bytes));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

int MPI_Comm_split_type(MPI_Comm comm, int /*type*/, int key, MPI_Info /*info*/, MPI_Comm* part) {
  is_first_rank = own_rank(MPI_COMM_WORLD) == 0;
  return PMPI_Comm_split(comm, node_of(comm, own_rank(comm)), key, part);
}

int MPI_Isend(const void* sent, int count, MPI_Datatype type, int target, int tag, MPI_Comm comm,
              MPI_Request* request) {
  if (is_remote(comm, target)) {
    rounds += is_in_round ? 0 : 1;
    is_in_round = true;
    ++messages;
    bytes += count;
  }
  return PMPI_Isend(sent, count, type, target, tag, comm, request);
}

int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  is_in_round = false;
  return PMPI_Waitall(count, requests, statuses);
}

int MPI_Barrier(MPI_Comm comm) {
  count_collective(comm);
  return PMPI_Barrier(comm);
}

int MPI_Bcast(void* values, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  count_collective(comm);
  return PMPI_Bcast(values, count, type, root, comm);
}

int MPI_Allreduce(const void* sent, void* received, int count, MPI_Datatype type, MPI_Op operation,
                  MPI_Comm comm) {
  count_collective(comm);
  return PMPI_Allreduce(sent, received, count, type, operation, comm);
}

int MPI_Alltoall(const void* sent, int count, MPI_Datatype type, void* received, int received_count,
                 MPI_Datatype received_type, MPI_Comm comm) {
  count_collective(comm);
  return PMPI_Alltoall(sent, count, type, received, received_count, received_type, comm);
}

int MPI_Allgather(const void* sent, int count, MPI_Datatype type, void* received,
                  int received_count, MPI_Datatype received_type, MPI_Comm comm) {
  count_collective(comm);
  return PMPI_Allgather(sent, count, type, received, received_count, received_type, comm);
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
