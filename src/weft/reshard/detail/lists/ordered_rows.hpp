#pragma once

#include "weft/comm/communicator.hpp"
#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/state/detail/contents.hpp"

// Reading the rows of a list in another order than they lie in. All of it is local.
namespace weft::detail {

/// Row i is number `order[i]` of `own`, or if that is negative, number `~order[i]` of `arrived`.
/// With no order it is number i. All are in the memory of `Space`.
struct OrderedRows {
  const std::byte* own;
  std::int64_t row_bytes;
  const std::int32_t* order = nullptr;
  const std::byte* arrived = nullptr;

  [[nodiscard]] KOKKOS_FUNCTION const std::byte* operator[](std::int64_t row) const {
    const std::int64_t number = order != nullptr ? order[row] : row;
    return number >= 0 ? own + number * row_bytes : arrived + ~number * row_bytes;
  }
};

/// Puts those rows end to end in `target`.
void copy_rows(const Space& space, const OrderedRows& rows, Segment which, std::byte* target);

/// Gives a save some rows, slab by slab. It is never loaded into.
class OrderedRowStream : public SlabStream {
 public:
  /// `open` is called in the first round, which every rank has, so it may be collective.
  OrderedRowStream(const Space& space, std::int64_t count, std::int64_t row_bytes,
                   std::function<OrderedRows()> open)
      : space_(space), count_(count), row_bytes_(row_bytes), open_(std::move(open)) {}

  [[nodiscard]] std::int64_t slab_rows() const override;
  [[nodiscard]] std::int64_t rounds() const override;
  void save(std::int64_t round, std::span<std::byte> slab) override;
  void load(std::int64_t /*round*/, std::span<const std::byte> /*slab*/) override {}
  void finish_load() override {}

 private:
  Space space_;
  std::int64_t count_;
  std::int64_t row_bytes_;
  std::function<OrderedRows()> open_;
  OrderedRows rows_{};
  Buffer<std::byte> slab_{"weft::items::slab"};
};

/// A rank's consecutive items among those of all ranks.
struct ListBlock {
  std::int64_t before = 0;
  std::int64_t count = 0;
  std::int64_t total = 0;

  static ListBlock even(std::int64_t total, int rank, int ranks) {
    const std::int64_t before = slice_start(total, rank, ranks);
    return {before, slice_start(total, rank + 1, ranks) - before, total};
  }

  /// The block that this one is when those of all `ranks` lie end to end. Collective.
  [[nodiscard]] ListBlock among(const Communicator& ranks) const;

  /// Of a column whose items have this shape. Its values are in the memory of `Space`, or nowhere.
  [[nodiscard]] ShardedTensor tensor(ElementType type, const Shape& shape, void* values = nullptr,
                                     int replica = 0) const;
};

}  // namespace weft::detail
