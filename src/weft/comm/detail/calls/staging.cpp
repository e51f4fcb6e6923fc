#include "weft/comm/detail/calls/staging.hpp"

#include "weft/core/detail/kernels/buffers.hpp"

namespace weft::detail {

struct CallBuffers {
  PinnedBuffer staged_sent{"weft::comm::staged_sent"};
  PinnedBuffer staged_received{"weft::comm::staged_received"};
  Buffer<std::byte> packed_sent{"weft::comm::packed_sent"};
  Buffer<std::byte> packed_received{"weft::comm::packed_received"};
  Stream stream = nullptr;  ///< Work there may still be using them, so they serve no other.
};

namespace {

std::shared_ptr<CallBuffers> free_buffers(const Space& space, Group& group) {
  for (const std::shared_ptr<CallBuffers>& buffers : group.buffers) {
    if (buffers.use_count() == 1 && buffers->stream == stream_of(space)) return buffers;
  }
  group.buffers.push_back(std::make_shared<CallBuffers>());
  group.buffers.back()->stream = stream_of(space);
  return group.buffers.back();
}

/// The byte ranges that a call reads or writes.
template <class Byte>
std::vector<Segment> ranges_in_use(const Array<Byte>& array) {
  if (array.parts.empty()) return {{0, array.bytes}};
  std::vector<Segment> ranges;
  for (const Segment& part : array.parts) {
    const Segment range{part.offset * array.row_bytes, part.count * array.row_bytes};
    if (!ranges.empty() && ranges.back().offset + ranges.back().count == range.offset) {
      ranges.back().count += range.count;
    } else if (range.count > 0) {
      ranges.push_back(range);
    }
  }
  return ranges;
}

}  // namespace

// All that is sent is packed, since its segments have not been checked yet.
PackedCall::PackedCall(const Space& space, Group& group, const Call& call)
    : twin_(call),
      received_{call.received.data, call.received.gaps, call.item.bytes, 0, 0},
      buffers_(free_buffers(space, group)) {
  if (call.sent.has_gaps()) {
    std::byte* const packed = buffers_->packed_sent.resize(call.sent.bytes);
    pack_strided(space,
                 {const_cast<std::byte*>(call.sent.data), call.sent.gaps, call.item.bytes, 0,
                  call.sent.bytes},
                 packed);
    twin_.sent.data = packed;
  }
  if (call.received.has_gaps()) {
    twin_.received.data = buffers_->packed_received.resize(call.received.bytes);
    written_ = ranges_in_use(call.received);
  }
  twin_.sent.gaps = twin_.received.gaps = {};
}

void PackedCall::copy_back(const Space& space) const {
  StridedBytes target = received_;
  for (const Segment& range : written_) {
    target.first = range.offset;
    target.bytes = range.count;
    unpack_strided(space, twin_.received.data + range.offset, target);
  }
}

StagedCall::StagedCall(const Space& space, Group& group, const Call& call)
    : twin_(call),
      received_(call.received.data),
      written_(ranges_in_use(call.received)),
      buffers_(free_buffers(space, group)) {
  std::byte* const sent = buffers_->staged_sent.at_least(call.sent.bytes);
  twin_.sent.data = sent;
  twin_.received.data = buffers_->staged_received.at_least(call.received.bytes);
  for (const Segment& range : ranges_in_use(call.sent)) {
    copy_to_host(space, sent + range.offset, call.sent.data + range.offset, range.count);
  }
}

void StagedCall::copy_back(const Space& space) const {
  for (const Segment& range : written_) {
    copy_from_host(space, received_ + range.offset, twin_.received.data + range.offset,
                   range.count);
  }
}

}  // namespace weft::detail
