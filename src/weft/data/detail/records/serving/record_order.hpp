#pragma once

#include <optional>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/data/detail/order/block_order.hpp"

namespace weft::detail {

/// The elastic order of records. An epoch turns them by a random offset, cuts them into blocks, and
/// serves those in a BlockOrder, and then the records that fill no block.
class RecordOrder {
 public:
  /// Nothing is shuffled without a `seed`.
  RecordOrder(std::int64_t records, std::int64_t block_size, std::optional<std::uint64_t> seed);

  /// Adds the stretches of records that these samples are.
  void locate(Segment samples, std::vector<Segment>& stretches) const;

 private:
  std::int64_t records_;
  std::int64_t block_size_;
  std::optional<Random> random_;
  BlockOrder order_;
};

}  // namespace weft::detail
