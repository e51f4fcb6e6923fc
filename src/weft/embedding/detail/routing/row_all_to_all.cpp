#include "weft/embedding/detail/routing/row_all_to_all.hpp"

#include <cstring>

#include "weft/comm/detail/group.hpp"

namespace weft::detail {

RowAllToAll::RowAllToAll(const ShardGroups& groups, const Space& space)
    : ranks_(groups.shards),
      node_(groups.nodes->node()),
      space_(space),
      may_share_(space_is_host && !group_of(ranks_).job->nccl && ranks_.size() > 1) {}

std::int64_t RowAllToAll::head_bytes() const {
  constexpr std::int64_t page = 4096;
  return divide_up(ranks_.size() * std::int64_t{sizeof(std::int64_t)}, page) * page;
}

std::byte* RowAllToAll::shared_send_buffer(std::int64_t bytes) {
  if (may_share_ && bytes > capacity_) {
    capacity_ = -1;
    memory_.emplace(ranks_, head_bytes() + bytes + bytes / 4);
    capacity_ = bytes + bytes / 4;
    bool has_neighbours = false;
    for (int rank = 0; rank < ranks_.size(); ++rank)
      has_neighbours |= rank != ranks_.rank() && memory_->of(rank) != nullptr;
    may_share_ = ranks_.any(has_neighbours);
    if (!may_share_) memory_.reset();
  }
  return may_share_ ? memory_->own() + head_bytes() : nullptr;
}

ReceivedRows RowAllToAll::run(const RowTransfer& transfer, bool is_shared,
                              const Meanwhile& meanwhile) {
  const auto me = static_cast<std::size_t>(ranks_.rank());
  sent_.assign(transfer.sent.begin(), transfer.sent.end());
  received_.assign(transfer.received.begin(), transfer.received.end());
  if (is_shared) {
    for (std::size_t peer = 0; peer < sent_.size(); ++peer) {
      std::memcpy(memory_->own() + peer * sizeof(std::int64_t), &sent_[peer].offset,
                  sizeof(std::int64_t));
    }
    wait_for_kernels(space_);
    node_.barrier();
  }
  host_sources_.clear();
  for (std::size_t peer = 0; peer < sent_.size(); ++peer) {
    const Segment rows = received_[peer];
    ReceivedRows::Source& source = host_sources_.emplace_back(ReceivedRows::Source{
        reinterpret_cast<std::uintptr_t>(transfer.receive_buffer), rows.offset + rows.count});
    const std::byte* const shared = is_shared ? memory_->of(static_cast<int>(peer)) : nullptr;
    if (peer == me) {
      source.origin = transfer.own_origin;
    } else if (shared != nullptr) {
      std::int64_t first = 0;
      std::memcpy(&first, shared + me * sizeof first, sizeof first);
      source.origin = reinterpret_cast<std::uintptr_t>(shared + head_bytes()) +
                      static_cast<std::uintptr_t>((first - rows.offset) * transfer.row_bytes);
    }
    if (peer == me || shared != nullptr) sent_[peer] = received_[peer] = {};
  }
  // Before the exchange, since this waits for the execution space.
  const auto bytes = std::as_bytes(std::span(host_sources_));
  copy_from_host(space_, sources_.resize(std::ssize(bytes)), bytes.data(), std::ssize(bytes));
  exchange(space_, ranks_, transfer.send_buffer, sent_, transfer.receive_buffer, received_,
           transfer.row_bytes, meanwhile);
  return {reinterpret_cast<const ReceivedRows::Source*>(sources_.data()), ranks_.size(),
          transfer.row_bytes};
}

}  // namespace weft::detail
