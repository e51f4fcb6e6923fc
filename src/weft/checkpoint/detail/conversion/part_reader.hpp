#pragma once

#include "weft/checkpoint/detail/conversion/share.hpp"
#include "weft/checkpoint/detail/loading/unpacker.hpp"

namespace weft::detail {

using Sink = std::function<void(std::span<const std::byte>)>;

/// Passes on the bytes of parts in their new type, through a buffer of bounded size. Local.
class PartReader {
 public:
  explicit PartReader(BlockReader& source) : source_(source) {}

  void read_object(const TargetPart& part, const Sink& sink);

  /// `run` counts the elements of the part's box.
  void read_elements(const TargetPart& part, Run run, const Sink& sink);

  /// What casts have lost since the last call.
  CastLosses take_losses();

 private:
  std::span<std::byte> room_for(std::int64_t bytes);

  BlockReader& source_;
  Unpacker unpacker_{false};
  std::vector<std::byte> buffer_;
  const TargetTensor* last_entry_ = nullptr;
  std::int64_t side_by_side_ = 1;  // pieces, in the last portion of that entry
};

}  // namespace weft::detail
