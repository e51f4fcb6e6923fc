#pragma once

#include "weft/checkpoint/detail/conversion/selection.hpp"
#include "weft/checkpoint/detail/loading/unpacker.hpp"
#include "weft/checkpoint/detail/reading/open_checkpoint.hpp"

namespace weft::detail {

/// A box of an entry whose elements are consecutive, or one object.
struct TargetPart {
  const TargetTensor* entry;
  Region box;
  std::int64_t bytes;
  std::size_t piece = 0;  ///< Of the source, for an object.
};

using Sink = std::function<void(std::span<const std::byte>)>;

/// One rank's share of a conversion. All entries are laid end to end and cut into equal stretches,
/// one for each rank, which then reads what it needs without the others.
class Share {
 public:
  /// Collective.
  Share(OpenCheckpoint& source, const TargetContents& selection, Heartbeat& heartbeat);

  [[nodiscard]] const Communicator& ranks() const { return heartbeat_.ranks(); }
  [[nodiscard]] const TargetContents& selection() const { return selection_; }

  /// In the order of the entries. A tensor has at most one.
  [[nodiscard]] const std::vector<TargetPart>& parts() const { return parts_; }

  /// Runs `work`, which reads parts, and then checks the CRCs of all that was read. Collective.
  void run(const std::function<void()>& work);

  /// Passes on the bytes of a part, or of a box of consecutive elements in it, in their new type.
  void read_part(const TargetPart& part, const Sink& sink);

  [[nodiscard]] const LossesByKey& cast_losses() const { return unpacker_.losses; }

 private:
  const TargetContents& selection_;
  Heartbeat& heartbeat_;
  std::unique_ptr<BlockReader> reader_;
  Index index_;  // the source's pieces that this rank needs
  std::vector<TargetPart> parts_;
  Unpacker unpacker_{false};
  std::vector<std::byte> buffer_;
};

}  // namespace weft::detail
