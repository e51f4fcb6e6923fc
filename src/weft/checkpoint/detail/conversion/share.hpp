#pragma once

#include "weft/checkpoint/detail/conversion/selection.hpp"
#include "weft/checkpoint/detail/reading/open_checkpoint.hpp"

// All entries of a conversion are laid end to end and cut into equal stretches, its *shares*. The
// first launch fixes their number, and with it the target's layout. Any rank can write any share,
// and reads what that needs without the others.
namespace weft::detail {

/// A box of an entry whose elements are consecutive, or one object.
struct TargetPart {
  const TargetTensor* entry;
  const StoredTensor* stored;  ///< The source's pieces that it needs.
  int share;
  Region box;
  std::int64_t bytes;
  std::size_t piece = 0;  ///< Of the source, for an object.
};

struct Share {
  Index index;                    ///< What the parts point at.
  std::vector<TargetPart> parts;  ///< In the order of the entries. A tensor has at most one.
};

/// For each share, the messages that it sends to other shares, or has received from them.
using ShareMessages = std::map<int, PeerMessages>;

/// Which rank writes which share in this launch.
struct ShareOwners {
  Communicator ranks;
  int shares;
  bool is_resumed;

  /// Rank 0 has share 0.
  [[nodiscard]] int rank_of(int share) const;

  /// A sparse all-to-all among shares. Collective.
  [[nodiscard]] ShareMessages exchange(const ShareMessages& outgoing) const;
};

/// This rank's, by number; empty ones too. Collective.
std::map<int, Share> own_shares(const OpenCheckpoint& source, const TargetContents& selection,
                                const ShareOwners& owners);

}  // namespace weft::detail
