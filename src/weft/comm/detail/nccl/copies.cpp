#include "weft/comm/detail/nccl/copies.hpp"

#include <algorithm>

namespace weft::detail {
namespace {

void copy_on_device(std::span<const std::byte> sent, std::byte* received, cudaStream_t stream) {
  if (sent.data() == received) return;
  check_cuda(cudaMemcpyAsync(received, sent.data(), sent.size(), cudaMemcpyDeviceToDevice, stream),
             "cudaMemcpyAsync");
}

}  // namespace

void copy_own_part(const ChannelCall& call, cudaStream_t stream) {
  const std::span sent = call.call.sent.part(call.channel->rank, call.channel->size);
  const std::span received = call.call.received.part(call.channel->rank, call.channel->size);
  if (!sent.empty() && !received.empty()) copy_on_device(sent, received.data(), stream);
}

void copy_to_self(std::span<const ChannelCall> calls, cudaStream_t stream) {
  if (!is_point_to_point(calls.front().call.operation)) return copy_own_part(calls.front(), stream);
  const auto sends = [](const ChannelCall& one) { return one.call.sent.bytes > 0; };
  const auto receives = [](const ChannelCall& one) { return one.call.received.bytes > 0; };
  for (auto send = calls.begin(), receive = calls.begin();; ++send, ++receive) {
    send = std::find_if(send, calls.end(), sends);
    receive = std::find_if(receive, calls.end(), receives);
    const std::int64_t sent = send == calls.end() ? 0 : send->call.sent.bytes;
    const std::int64_t room = receive == calls.end() ? 0 : receive->call.received.bytes;
    if (sent != room) {
      fail(Error::Kind::io,
           "on group '{}', a rank sends itself {} bytes but receives {}; start the two together, "
           "with the same count",
           calls.front().channel->group, sent, room);
    }
    if (sent == 0) return;
    copy_on_device(send->call.sent.whole(), receive->call.received.data, stream);
  }
}

}  // namespace weft::detail
