// The calls that communicate: they gather in a group, which goes onto each of its streams as one
// step.

#include <algorithm>
#include <set>

#include "nccl/double/operation.hpp"

namespace weft::nccl_double {
namespace {

using Kind = Operation::Kind;
using Operations = std::vector<Operation>;

struct OpenGroup {
  int depth = 0;
  bool is_explicit = false;
  ncclResult_t failure = ncclSuccess;
  Operations operations;
};

thread_local OpenGroup open_group;

/// Communicators run one after another, in the order of their first calls. Within one, operations
/// that share a lane and a peer finish in order, and all others run side by side.
bool advance_all(Operations& operations) {
  std::erase_if(operations, [](const Operation& operation) { return !operation.member->wire; });
  if (operations.empty()) return true;
  const Member* const running = operations.front().member.get();
  for (Operation& operation : operations) {
    if (operation.member.get() == running && !operation.has_begun) operation.begin();
  }
  std::set<std::tuple<const Member*, int, int>> blocked;
  std::erase_if(operations, [&](Operation& operation) {
    if (!operation.has_begun) return false;
    const std::tuple lane(operation.member.get(),
                          operation.is_transfer() ? static_cast<int>(operation.kind) : -1,
                          operation.is_transfer() ? operation.peer : -1);
    if (blocked.contains(lane) || !operation.advance()) return blocked.insert(lane), false;
    --operation.member->unfinished;
    return true;
  });
  return operations.empty();
}

ncclResult_t check_group(const Operations& operations) {
  std::map<const Member*, cudaStream_t> streams;
  for (const Operation& operation : operations) {
    if (streams.emplace(operation.member.get(), operation.stream).first->second != operation.stream)
      return violation(ncclInvalidUsage, "a communicator on several streams in one group");
  }
  for (const Mark& last : state().last_launch) {
    for (const auto& [member, stream] : streams) {
      if (!last.is_passed() && stream_of(stream)->clock[last.stream->id] < last.steps())
        return violation(ncclInvalidUsage, "a launch that is not ordered after the one before");
    }
  }
  return ncclSuccess;
}

/// NCCL connects a group's new directions with a peer in one handshake, whose size both must know.
void note_new_connections(Operations& operations) {
  std::map<std::pair<const Member*, int>, std::vector<Operation*>> firsts;
  for (Operation& operation : operations) {
    Member& member = *operation.member;
    if (operation.is_transfer() &&
        member.connected.emplace(operation.peer, operation.kind == Kind::send).second)
      firsts[{&member, operation.peer}].push_back(&operation);
  }
  for (const auto& [peer, together] : firsts) {
    for (Operation* operation : together) operation->connects = static_cast<int>(together.size());
  }
}

ncclResult_t end_group() {
  OpenGroup group = std::exchange(open_group, {});
  if (group.is_explicit && group.failure == ncclSuccess && group.operations.empty())
    return violation(ncclInvalidUsage, "a group with no work in it, which leaks memory");
  if (group.failure != ncclSuccess || group.operations.empty()) return group.failure;
  if (const ncclResult_t status = check_group(group.operations); status != ncclSuccess)
    return status;
  note_new_connections(group.operations);

  const auto operations = std::make_shared<Operations>(std::move(group.operations));
  const auto launch = [operations] {
    std::map<cudaStream_t, Operations> by_stream;
    for (const Operation& operation : *operations) {
      operation.member->state = ncclSuccess;
      operation.member->launch = nullptr;
      by_stream[operation.stream].push_back(operation);
    }
    state().last_launch.clear();
    for (auto& [stream, own] : by_stream) {
      state().last_launch.push_back(add_step(
          stream_of(stream), [left = std::move(own)]() mutable { return advance_all(left); }));
    }
  };
  for (const Operation& operation : *operations) {
    Member& member = *operation.member;
    member.state = ncclInProgress;
    member.polls = 0;
    member.launch = launch;
    ++member.unfinished;
  }
  return ncclInProgress;
}

ncclResult_t enqueue(Operation operation, ncclComm_t comm, cudaStream_t stream) {
  const Lock lock(state().mutex);
  operation.member = member_of(comm, "a communication");
  operation.stream = stream;
  const ncclResult_t status = operation.member ? operation.check() : ncclInvalidArgument;
  if (status != ncclSuccess) open_group.failure = status;
  if (status == ncclSuccess && (operation.count > 0 || operation.is_transfer())) {
    open_group.operations.push_back(std::move(operation));
  }
  return is_in_group() ? status : end_group();
}

}  // namespace

bool is_in_group() {
  return open_group.depth > 0;
}

}  // namespace weft::nccl_double

using namespace weft::nccl_double;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
ncclResult_t ncclGroupStart() {
  ++open_group.depth;
  open_group.is_explicit = true;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  const Lock lock(state().mutex);
  if (!is_in_group()) return violation(ncclInvalidUsage, "ncclGroupEnd with no group open");
  return --open_group.depth > 0 ? ncclSuccess : end_group();
}

ncclResult_t ncclBroadcast(const void* sent, void* received, std::size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::broadcast, sent, received, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclReduce(const void* sent, void* received, std::size_t count, ncclDataType_t type,
                        ncclRedOp_t how, int root, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::reduce, sent, received, count, type, how, root}, comm, stream);
}

ncclResult_t ncclAllReduce(const void* sent, void* received, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t how, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::all_reduce, sent, received, count, type, how, 0}, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* sent, void* received, std::size_t count,
                               ncclDataType_t type, ncclRedOp_t how, ncclComm_t comm,
                               cudaStream_t stream) {
  return enqueue({Kind::reduce_scatter, sent, received, count, type, how, 0}, comm, stream);
}

ncclResult_t ncclAllGather(const void* sent, void* received, std::size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::all_gather, sent, received, count, type, ncclSum, 0}, comm, stream);
}

ncclResult_t ncclSend(const void* sent, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::send, sent, nullptr, count, type, ncclSum, peer}, comm, stream);
}

ncclResult_t ncclRecv(void* received, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::receive, nullptr, received, count, type, ncclSum, peer}, comm, stream);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
