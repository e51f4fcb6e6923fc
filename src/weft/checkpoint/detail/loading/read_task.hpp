#pragma once

#include <string_view>
#include <vector>

#include "weft/checkpoint/detail/formats/index.hpp"
#include "weft/comm/detail/patterns/sparse_all_to_all.hpp"
#include "weft/state/detail/strided.hpp"

namespace weft::detail {

/// An item of some rank.
struct Receiver {
  int rank = 0;
  std::int64_t item = 0;
};

/// A part of a stored piece, and all that want just that part.
struct Overlap {
  Region box;
  std::vector<Receiver> receivers;
};

/// Consecutive blocks of a stored piece, for one rank to read. An object is one axis of bytes here.
struct ReadTask {
  std::string_view key;  ///< Into the message that brought it.
  ElementType type = ElementType::u8;
  Region box;
  Location location;
  std::int64_t first_block = 0;
  std::int64_t end_block = 0;
  std::vector<Overlap> overlaps = {};
  std::string_view address = {};  ///< Encoded, if another program wrote the piece.
};

/// With no blocks yet. It points at the key and the tensor.
ReadTask task_for(std::string_view key, const StoredTensor& tensor, std::size_t piece);

void put_tensor(Encoder& out, std::string_view key, const StoredTensor& tensor);

/// What several messages have of one tensor is joined.
Index tensors_in(const PeerMessages& messages);

void put_task(Encoder& out, const ReadTask& task);
ReadTask take_task(Decoder& in);

/// The elements of `part` that lie in a run of `whole`.
inline Run run_within(const Region& part, const Region& whole, Run run) {
  const std::int64_t first = count_before(part, whole, run.first);
  return {first, count_before(part, whole, run.first + run.count) - first};
}

}  // namespace weft::detail
