#pragma once

#include <functional>
#include <span>
#include <vector>

#include "weft/reshard/detail/box_tree.hpp"
#include "weft/reshard/detail/items.hpp"

// Matches the *pieces* of a tensor's source sharding with the items of its target sharding. Each
// piece may meet every item, as when rows become columns, so pieces are matched one at a time and
// nothing is kept for the pairs. All is local.
namespace weft::detail {

/// An item of some rank.
struct Receiver {
  int rank = 0;
  std::int64_t item = 0;
};

/// A part of a piece, and the items that want just that part.
struct Overlap {
  Region box;
  std::vector<Receiver> receivers;
};

/// The boxes of one tensor that the ranks want.
class TargetSharding {
 public:
  /// One rank may fetch a piece for a whole *group* of items, and pass their parts on. With
  /// `shares`, all items but streams are one group. Otherwise, and for streams, each rank has its
  /// own.
  TargetSharding(std::vector<Descriptor> items, bool shares);
  TargetSharding(const TargetSharding&) = delete;
  TargetSharding& operator=(const TargetSharding&) = delete;
  ~TargetSharding() = default;

  /// Calls `visit` for each group that wants some of the piece, with what it wants.
  void match(const Region& piece, const std::function<void(std::span<Overlap>)>& visit) const;

 private:
  /// Items that want the same box are looked up once.
  struct DistinctBoxes {
    std::vector<Region> boxes;
    std::vector<std::vector<Receiver>> receivers;
    std::vector<int> groups;  // ascending
  };

  static DistinctBoxes distinct_boxes(std::vector<Descriptor> items, bool shares);

  DistinctBoxes wanted_;
  BoxTree tree_;
};

}  // namespace weft::detail
