#pragma once

#include <string_view>
#include <vector>

#include "weft/checkpoint/detail/formats/index.hpp"
#include "weft/comm/detail/patterns/sparse_all_to_all.hpp"
#include "weft/reshard/detail/matching.hpp"

namespace weft::detail {

/// Consecutive blocks of a stored piece, for one rank to read. An object is one axis of bytes here.
struct ReadTask {
  std::string_view key;  ///< Into the message that brought it.
  ElementType type = ElementType::u8;
  Region box;
  Location location;
  std::int64_t first_block = 0;
  std::int64_t end_block = 0;
  std::vector<Overlap> overlaps = {};
  std::string_view address =
      {};  ///< Encoded, if another program wrote the piece, or it is of a chain.
};

/// With no blocks yet. It points at the key and the tensor.
ReadTask task_for(std::string_view key, const StoredTensor& tensor, std::size_t piece);

void put_tensor(Encoder& out, std::string_view key, const StoredTensor& tensor);

/// What several messages have of one tensor is joined.
Index tensors_in(const PeerMessages& messages);

/// With these overlaps in place of its own.
void put_task(Encoder& out, const ReadTask& task, std::span<const Overlap* const> overlaps);
ReadTask take_task(Decoder& in);

}  // namespace weft::detail
