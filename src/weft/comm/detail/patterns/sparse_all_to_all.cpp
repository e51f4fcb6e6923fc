#include "weft/comm/detail/patterns/sparse_all_to_all.hpp"

#include "weft/comm/detail/group.hpp"

namespace weft::detail {

PeerMessages sparse_all_to_all(const Communicator& ranks, const PeerMessages& outgoing) {
  const auto size = static_cast<std::size_t>(ranks.size());
  std::string sent;
  std::vector<Segment> sent_parts(size);
  std::vector<std::int64_t> sent_bytes(size);
  for (const auto& [rank, message] : outgoing) {
    const auto peer = static_cast<std::size_t>(rank);
    sent_bytes[peer] = std::ssize(message.bytes());
    sent_parts[peer] = {std::ssize(sent), sent_bytes[peer]};
    sent += message.bytes();
  }
  std::vector<std::int64_t> received_bytes(size);
  ranks.all_to_all(sent_bytes, received_bytes);
  std::vector<Segment> received_parts;
  std::int64_t total = 0;
  for (const std::int64_t bytes : received_bytes) {
    received_parts.push_back({total, bytes});
    total += bytes;
  }
  std::string received(static_cast<std::size_t>(total), '\0');
  run_on_host(ranks, {.operation = Operation::all_to_all_v,
                      .sent = array_in_parts(std::as_bytes(std::span(sent)).data(), sent_parts, 1),
                      .received = array_in_parts(std::as_writable_bytes(std::span(received)).data(),
                                                 received_parts, 1)});
  PeerMessages incoming;
  for (std::size_t peer = 0; peer < size; ++peer) {
    const auto [offset, count] = received_parts[peer];
    if (count > 0)
      incoming[static_cast<int>(peer)].bytes().assign(received.data() + offset,
                                                      static_cast<std::size_t>(count));
  }
  return incoming;
}

PeerMessages sparse_all_to_all_in_batches(const Communicator& ranks,
                                          const std::function<void(const SendBatch&)>& produce) {
  PeerMessages incoming;
  // A rank that has finished, or failed, goes on receiving until all have.
  const auto round = [&](const PeerMessages& batch, bool is_producing) {
    if (!ranks.any(is_producing)) return false;
    for (const auto& [peer, message] : sparse_all_to_all(ranks, batch))
      incoming[peer].bytes() += message.bytes();
    return true;
  };
  const std::exception_ptr failure =
      failure_of([&] { produce([&](const PeerMessages& batch) { round(batch, true); }); });
  while (round({}, false)) {
  }
  ranks.throw_if_any_failed(failure);
  return incoming;
}

}  // namespace weft::detail
