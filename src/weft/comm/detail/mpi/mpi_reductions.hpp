#pragma once

#include <mpi.h>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

struct MpiReduction {
  MPI_Datatype type;
  MPI_Op operation;
};

/// MPI's own operation where it has one that is right, and else one of Weft's.
MpiReduction mpi_reduction(ElementType type, Reduction reduction);

}  // namespace weft::detail
