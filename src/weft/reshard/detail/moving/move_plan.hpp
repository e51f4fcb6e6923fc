#pragma once

#include <map>
#include <string>
#include <vector>

#include "weft/reshard/detail/items.hpp"

// Which rank sends which box to which, when a state moves in memory.
namespace weft::detail {

/// A box of one of this rank's items. What two ranks exchange is laid end to end, in the same order
/// on both, each from a multiple of `move_alignment`.
struct Move {
  std::size_t item;
  Region box;
  std::int64_t position;  ///< In bytes.
};

/// The size of the largest element, so that a cut never falls inside one.
inline constexpr std::int64_t move_alignment = 16;

struct PeerMoves {
  std::vector<Move> moves;
  std::int64_t bytes = 0;
};

/// Some keys, whose bytes move together.
struct MovePhase {
  std::map<int, PeerMoves> sent;  ///< By peer, this rank included.
  std::map<int, PeerMoves> received;
  std::int64_t most_bytes = 0;  ///< That any rank sends or receives.
};

struct MovePlan {
  /// A key that some rank streams has its own, and all other tensors are under the empty key.
  std::map<std::string, MovePhase> phases;
  MovePhase objects;
};

/// Checks both sides, and throws on all ranks if they do not match. Collective.
MovePlan plan_moves(const Communicator& ranks, std::span<const Item> from,
                    std::span<const Item> to);

}  // namespace weft::detail
