#pragma once

#include <string>
#include <vector>

// A strict stand-in for the NCCL and CUDA runtime calls that Weft makes, built against the real
// headers. "Device" memory is host memory, and bytes travel between processes over local sockets.
//
// Work waits on its stream until some rank waits for it. A call that breaks one of NCCL's rules
// returns an error and is recorded as a violation, also where the real library would hang or
// corrupt data. A process that ends with violations left exits with status 70.
//
// The environment steers it:
//   NCCL_DOUBLE_GPUS=N       GPUs in the machine (8); CUDA_VISIBLE_DEVICES picks among them
//   NCCL_DOUBLE_CAPABILITY=C their compute capability (90)
//   NCCL_DOUBLE_VERSION=V    what ncclGetVersion gives, and whose caching rules apply
//   NCCL_DOUBLE_LOG=FOLDER   where each communicator's rank 0 records its config and environment
//   NCCL_DOUBLE_FAULT=WHAT   one of id, init (at once), connect (later), stall (never connects),
//                            launch, network (an asynchronous error), gpu, finalize, corrupt,
//                            and slow (event queries, except from the main thread)
//   NCCL_DOUBLE_FAULT_AT=G:R only in the group named G, on its rank R
namespace weft::nccl_double {

/// Those since the last call.
std::vector<std::string> take_violations();

/// How each communicator ended, since the last call, such as "destroyed tp" or "aborted tp".
std::vector<std::string> take_endings();

}  // namespace weft::nccl_double
