#pragma once

#include <functional>
#include <span>

#include "weft/reshard/detail/matching.hpp"
#include "weft/reshard/detail/workloads.hpp"

namespace weft::detail {

/// Consecutive blocks of a piece, which one rank fetches and passes on.
struct Transfer {
  int rank;
  std::int64_t first_block;
  std::int64_t end_block;
  std::span<const Overlap* const> overlaps;  ///< Those that may have elements in the blocks.
};

/// For pieces that any rank can fetch, but only in whole *blocks* of their row-major bytes. Gives
/// each block that is wanted to one of the ranks that want it, and keeps their loads even. Local.
class TransferPlanner {
 public:
  using Emit = std::function<void(const Transfer&)>;

  /// Less than `share_bytes` is not worth giving to another rank.
  TransferPlanner(Workloads workloads, std::int64_t block_bytes, std::int64_t share_bytes)
      : workloads_(std::move(workloads)), block_bytes_(block_bytes), share_bytes_(share_bytes) {}

  /// For a piece of elements of `width` bytes, and what one group wants of it.
  void plan(const Region& piece, std::int64_t width, std::span<const Overlap> overlaps,
            const Emit& emit);

  /// If it is set, the ranks that have the next pieces at hand. They are given the work first.
  std::function<bool(int rank)> is_near;

 private:
  void assign(const Region& piece, std::int64_t width, Transfer stretch, const Emit& emit);

  Workloads workloads_;
  std::int64_t block_bytes_;
  std::int64_t share_bytes_;
};

}  // namespace weft::detail
