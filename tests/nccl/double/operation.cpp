#include "nccl/double/operation.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace weft::nccl_double {
namespace {

using Kind = Operation::Kind;
using Lane = Wire::Lane;

/// Zero for a type that the double does not know.
std::size_t width_of(ncclDataType_t type) {
  constexpr std::array<std::size_t, 10> widths{1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
  return static_cast<std::size_t>(type) < widths.size() ? widths.at(type) : 0;
}

std::size_t part_bytes(const Operation& operation) {
  return operation.count * width_of(operation.type);
}

std::size_t sent_bytes(const Operation& operation) {
  const auto& [kind, member] = std::tie(operation.kind, *operation.member);
  if (kind == Kind::receive || (kind == Kind::broadcast && member.rank != operation.peer)) return 0;
  return part_bytes(operation) *
         (kind == Kind::reduce_scatter ? static_cast<std::size_t>(member.size) : 1);
}

std::size_t received_bytes(const Operation& operation) {
  const auto& [kind, member] = std::tie(operation.kind, *operation.member);
  if (kind == Kind::send || (kind == Kind::reduce && member.rank != operation.peer)) return 0;
  return part_bytes(operation) *
         (kind == Kind::all_gather ? static_cast<std::size_t>(member.size) : 1);
}

/// What both ends must agree on. It ends at the first line end of a message.
std::string heading_of(const Operation& operation) {
  const std::string shape =
      "count " + std::to_string(operation.count) + ", type " + std::to_string(operation.type);
  if (operation.is_transfer())
    return shape + ", connects " + std::to_string(operation.connects) + '\n';
  return "kind " + std::to_string(static_cast<int>(operation.kind)) + ", " + shape + ", operator " +
         std::to_string(operation.how) + ", root " + std::to_string(operation.peer) + '\n';
}

/// Takes the heading off, or fails the communicator.
bool agrees(const Operation& operation, std::string& message) {
  const std::string heading = heading_of(operation);
  if (message.starts_with(heading)) return message.erase(0, heading.size()), true;
  operation.member->state =
      violation(ncclInvalidUsage, "ranks disagree: " + message.substr(0, message.find('\n') + 1) +
                                      "against " + heading);
  return false;
}

// With CUDA's own 16-bit types, so that they check Weft's.
template <class T, class Wide>
void combine_as(std::string& total, const std::string& more, ncclRedOp_t how) {
  for (std::size_t at = 0; at < total.size(); at += sizeof(T)) {
    std::array<T, 2> pair{};
    std::memcpy(static_cast<void*>(pair.data()), &total[at], sizeof(T));
    std::memcpy(static_cast<void*>(&pair[1]), &more[at], sizeof(T));
    const std::array<Wide, 2> wide{static_cast<Wide>(pair[0]), static_cast<Wide>(pair[1])};
    const auto [one, other] = wide;
    Wide result = how == ncclSum ? one + other : one * other;
    if (how == ncclMin || how == ncclMax)
      result = (how == ncclMin) == (pair[0] < pair[1]) ? one : other;
    pair[0] = static_cast<T>(result);
    std::memcpy(&total[at], static_cast<const void*>(pair.data()), sizeof(T));
  }
}

void combine(std::string& total, const std::string& more, const Operation& operation) {
  using Bits = std::uint64_t;
  // In the order of ncclDataType_t.
  constexpr std::array functions{combine_as<std::int8_t, Bits>,  combine_as<std::uint8_t, Bits>,
                                 combine_as<std::int32_t, Bits>, combine_as<std::uint32_t, Bits>,
                                 combine_as<std::int64_t, Bits>, combine_as<std::uint64_t, Bits>,
                                 combine_as<__half, float>,      combine_as<float, float>,
                                 combine_as<double, double>,     combine_as<__nv_bfloat16, float>};
  functions.at(operation.type)(total, more, operation.how);
}

bool buffers_are_alive(const Operation& operation) {
  return (sent_bytes(operation) == 0 || is_device_memory(operation.sent, sent_bytes(operation))) &&
         (received_bytes(operation) == 0 ||
          is_device_memory(operation.received, received_bytes(operation)));
}

bool overlaps_wrongly(const Operation& operation) {
  const auto from = reinterpret_cast<std::uintptr_t>(operation.sent);
  const auto to = reinterpret_cast<std::uintptr_t>(operation.received);
  const std::size_t own = part_bytes(operation) * static_cast<std::size_t>(operation.member->rank);
  const bool is_in_place = from + (operation.kind == Kind::reduce_scatter ? own : 0) ==
                           to + (operation.kind == Kind::all_gather ? own : 0);
  return !is_in_place && sent_bytes(operation) > 0 && received_bytes(operation) > 0 &&
         from < to + received_bytes(operation) && to < from + sent_bytes(operation);
}

bool has_failed(const Member& member) {
  return (member.state != ncclSuccess && member.state != ncclInProgress) || state().gpu_has_failed;
}

bool deliver(const Operation& operation, std::string bytes) {
  if (!buffers_are_alive(operation)) {
    operation.member->state =
        violation(ncclUnhandledCudaError, "a buffer that was freed before its stream passed");
    return false;
  }
  if (bytes.empty()) return true;
  if (strikes("corrupt", operation.member.get())) bytes.back() ^= 0x10;
  std::memcpy(operation.received, bytes.data(), bytes.size());
  return true;
}

bool advance_collective(const Operation& operation) {
  Wire& wire = *operation.member->wire;
  if (!wire.has_from_all(Lane::collective)) return false;
  std::string result;
  for (int peer = 0; peer < operation.member->size; ++peer) {
    std::string part = wire.take(peer, Lane::collective).value_or("");
    if (!agrees(operation, part)) return false;
    if (result.empty() || operation.kind == Kind::all_gather || operation.kind == Kind::broadcast) {
      result += part;
    } else {
      combine(result, part, operation);
    }
  }
  return deliver(operation, std::move(result));
}

}  // namespace

ncclResult_t Operation::check() const {
  if (member->state == ncclInProgress || member->phase != Member::Phase::ready) {
    return violation(ncclInvalidArgument, "a call on a communicator that is not ready");
  }
  if (member->state != ncclSuccess) return member->state;
  if (current_device() != member->device)
    return violation(ncclInvalidUsage, "a call with another device selected");
  if (width_of(type) == 0 || how > ncclMin)
    return violation(ncclInvalidArgument, "a type or an operator that is not known");
  if (peer < 0 || peer >= member->size)
    return violation(ncclInvalidArgument, "a root or a peer outside the communicator");
  if (is_transfer() && peer == member->rank)  // NCCL allows it, but a copy is faster
    return violation(ncclInvalidUsage, "a transfer from a rank to itself");
  if (!stream_of(stream)) return violation(ncclUnhandledCudaError, "a stream that is not alive");
  if (!buffers_are_alive(*this))
    return violation(ncclInvalidArgument, "a buffer that is not device memory");
  if (overlaps_wrongly(*this))
    return violation(ncclInvalidArgument, "buffers that overlap, but not in place");
  if (!is_transfer() && kind != Kind::all_reduce && member->algorithms == "tree") {
    return violation(ncclInvalidUsage, "a collective with no algorithm");
  }
  return strikes("launch", member.get()) ? ncclSystemError : ncclSuccess;
}

void Operation::begin() {
  has_begun = true;
  if (strikes("network", member.get())) member->state = ncclRemoteError;
  if (strikes("gpu", member.get())) state().gpu_has_failed = true;
  if (has_failed(*member) || !deliver(*this, "")) return;
  const auto piece = [&](std::size_t index) {
    if (sent_bytes(*this) == 0) return std::string();
    return std::string(static_cast<const char*>(sent) + index * part_bytes(*this),
                       part_bytes(*this));
  };
  if (kind == Kind::receive) return member->wire->post(peer, Lane::acceptance, heading_of(*this));
  if (kind == Kind::send)
    return member->wire->post(peer, Lane::offer, heading_of(*this) + piece(0));
  for (int other = 0; other < member->size; ++other) {
    const bool needs_it = kind != Kind::reduce || other == peer;
    const std::size_t index = kind == Kind::reduce_scatter ? static_cast<std::size_t>(other) : 0;
    member->wire->post(other, Lane::collective, heading_of(*this) + (needs_it ? piece(index) : ""));
  }
}

// A send is complete only once its receive has begun, as a large one is on NCCL.
bool Operation::advance() {
  member->wire->pump();
  if (has_failed(*member)) return false;
  if (!is_transfer()) return advance_collective(*this);
  auto message = member->wire->take(peer, kind == Kind::send ? Lane::acceptance : Lane::offer);
  return message && agrees(*this, *message) && deliver(*this, std::move(*message));
}

}  // namespace weft::nccl_double
