#include "weft/comm/detail/nccl/calls.hpp"

#include <algorithm>
#include <array>

#include "weft/comm/detail/nccl/status.hpp"

namespace weft::detail {
namespace {

ncclDataType_t nccl_type(ElementType type) {
  switch (type) {
    case ElementType::u8:
      return ncclUint8;
    case ElementType::i8:
      return ncclInt8;
    case ElementType::u32:
      return ncclUint32;
    case ElementType::i32:
      return ncclInt32;
    case ElementType::u64:
      return ncclUint64;
    case ElementType::i64:
      return ncclInt64;
    case ElementType::f16:
      return ncclFloat16;
    case ElementType::bf16:
      return ncclBfloat16;
    case ElementType::f32:
      return ncclFloat32;
    case ElementType::f64:
      return ncclFloat64;
    default:
      return ncclNumTypes;  // which NCCL refuses
  }
}

// An empty transfer is a real message to NCCL. Both ends know its size, so both leave it out.
ncclResult_t transfer(std::span<const std::byte> sent, int target, std::span<std::byte> received,
                      int source, const NcclWork& on) {
  if (!sent.empty()) {
    const ncclResult_t status =
        ncclSend(sent.data(), sent.size(), ncclUint8, target, on.comm, on.stream);
    if (is_failure(status)) return status;
  }
  if (received.empty()) return ncclSuccess;
  return ncclRecv(received.data(), received.size(), ncclUint8, source, on.comm, on.stream);
}

ncclResult_t broadcast(std::span<const std::byte> sent, std::span<std::byte> received, int root,
                       const NcclWork& on) {
  if (received.empty()) return ncclSuccess;
  return ncclBroadcast(on.rank == root ? sent.data() : received.data(), received.data(),
                       received.size(), ncclUint8, root, on.comm, on.stream);
}

ncclResult_t reduce(const Call& call, const NcclWork& on) {
  if (call.sent.bytes == 0) return ncclSuccess;
  const auto count = static_cast<std::size_t>(call.sent.bytes / call.item.bytes);
  const ncclDataType_t type = nccl_type(call.item.type);
  const ncclRedOp_t how =
      std::array{ncclSum, ncclMin, ncclMax, ncclProd}.at(static_cast<std::size_t>(call.reduction));
  const auto& [from, to] = std::tie(call.sent.data, call.received.data);
  if (call.operation == Operation::reduce)
    return ncclReduce(from, to, count, type, how, call.root, on.comm, on.stream);
  if (call.operation == Operation::all_reduce)
    return ncclAllReduce(from, to, count, type, how, on.comm, on.stream);
  return ncclReduceScatter(from, to, count / static_cast<std::size_t>(on.size), type, how, on.comm,
                           on.stream);
}

// NCCL has no form with a count for each rank.
ncclResult_t all_gather_v(const Call& call, const NcclWork& on) {
  ncclResult_t status = ncclSuccess;
  std::int64_t offset = 0;
  for (int root = 0; root < on.size && !is_failure(status); ++root) {
    const std::int64_t bytes = call.rows[static_cast<std::size_t>(root)] * call.received.row_bytes;
    status = broadcast(call.sent.whole(), call.received.slice(offset, bytes), root, on);
    offset += bytes;
  }
  return status;
}

ncclResult_t all_to_all(const Call& call, const NcclWork& on) {
  ncclResult_t status = ncclSuccess;
  for (int peer = 0; peer < on.size && !is_failure(status); ++peer) {
    if (peer == on.rank) continue;
    status =
        transfer(call.sent.part(peer, on.size), peer, call.received.part(peer, on.size), peer, on);
  }
  return status;
}

ncclResult_t issue(const NcclWork& target) {
  const Call& call = target.call;
  const std::span sent = call.sent.whole();
  switch (call.operation) {
    case Operation::barrier:
      return ncclAllReduce(target.scratch, target.scratch, 1, ncclUint8, ncclMax, target.comm,
                           target.stream);
    case Operation::broadcast: {
      // In place, NCCL does not write to the root's buffer.
      const std::span in_place(const_cast<std::byte*>(sent.data()), sent.size());
      return broadcast(sent, target.rank == call.root ? in_place : call.received.whole(), call.root,
                       target);
    }
    case Operation::reduce:
    case Operation::all_reduce:
    case Operation::reduce_scatter:
      return reduce(call, target);
    case Operation::all_gather:
      if (sent.empty()) return ncclSuccess;
      return ncclAllGather(sent.data(), call.received.data, sent.size(), ncclUint8, target.comm,
                           target.stream);
    case Operation::all_gather_v:
      return all_gather_v(call, target);
    case Operation::all_to_all:
    case Operation::all_to_all_v:
      return all_to_all(call, target);
    default:
      return transfer(sent, call.target, call.received.whole(), call.source, target);
  }
}

/// Whether `issue` calls NCCL.
bool has_work(const NcclWork& on) {
  const Call& call = on.call;
  if (call.operation == Operation::barrier) return true;
  if (call.operation == Operation::all_gather_v) {
    return call.received.row_bytes > 0 &&
           std::ranges::any_of(call.rows, [](std::int64_t rows) { return rows > 0; });
  }
  if (call.operation != Operation::all_to_all_v)
    return call.sent.bytes > 0 || call.received.bytes > 0;
  for (int peer = 0; peer < on.size; ++peer) {
    if (peer == on.rank) continue;
    if (!call.sent.part(peer, on.size).empty() || !call.received.part(peer, on.size).empty())
      return true;
  }
  return false;
}

}  // namespace

ncclResult_t issue_as_group(std::span<const NcclWork> work) {
  // NCCL 2.27.3 to 2.29.2 leak memory for each group that is empty.
  if (std::ranges::none_of(work, has_work)) return ncclSuccess;
  ncclResult_t status = ncclGroupStart();
  for (const NcclWork& one : work) {
    if (!is_failure(status)) status = issue(one);
  }
  const ncclResult_t ended = ncclGroupEnd();  // after a failure too, or the group would stay open
  return is_failure(status) ? status : ended;
}

}  // namespace weft::detail
