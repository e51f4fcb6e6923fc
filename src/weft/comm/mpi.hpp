#pragma once

#include <mpi.h>

#include <string>

#include "weft/comm/runtime.hpp"

// For applications that use MPI themselves.
namespace weft {

/// A group of the same ranks in the same order as `comm`, which stays the application's: Weft works
/// on a duplicate. Collective over `comm`.
Communicator from_mpi(const Runtime& runtime, MPI_Comm comm, std::string name);

/// A duplicate of the group's MPI communicator, for the caller to use and free. Collective.
MPI_Comm to_mpi(const Communicator& group);

}  // namespace weft
