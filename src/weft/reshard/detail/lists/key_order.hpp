#pragma once

#include <optional>

#include "weft/reshard/detail/lists/migration.hpp"

namespace weft::detail {

/// A Migration after which each rank's items ascend by key. Pointers are into the memory of
/// `Space`. Calls are collective, and throw on all ranks, unless they say otherwise.
class KeyOrder {
 public:
  KeyOrder(const Communicator& ranks, const Space& space)
      : ranks_(ranks), space_(space), migration_(ranks, space) {}

  /// Writes owners that give each rank an even share, with the lowest keys on the first.
  void deal_evenly(const std::uint64_t* keys, std::int64_t count, int* owners);

  /// For columns of up to `row_bytes`, which is at least a key's.
  void plan(const std::uint64_t* keys, const int* owners, std::int64_t count,
            std::int64_t row_bytes);

  /// The items that this rank then has. Local.
  [[nodiscard]] std::int64_t size() const { return order_.size(); }

  /// A key that several of them have. Local.
  [[nodiscard]] std::optional<std::uint64_t> repeated_key() const;

  /// Their rows of one column, until the next call.
  OrderedRows move(const std::byte* column, std::int64_t row_bytes);

 private:
  Communicator ranks_;
  Space space_;
  Migration migration_;
  Grouping by_key_;
  Buffer<std::uint64_t> bounds_{"weft::items::bounds"};
  Buffer<std::int64_t> counts_{"weft::items::counts"};
  Buffer<std::byte> arrived_{"weft::items::arrivals"};
  Buffer<std::int32_t> order_{"weft::items::order"};
};

}  // namespace weft::detail
