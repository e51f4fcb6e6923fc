#pragma once

#include <array>
#include <cstdint>

#include "weft/core/random.hpp"
#include "weft/data/detail/order/permutation.hpp"

namespace weft::detail {

/// One epoch's permutation of a dataset's blocks, which keeps reads local.
///
/// The blocks are turned by a random offset and cut into *runs* of consecutive ones. The runs are
/// shuffled, and served in *windows* of 1024. A window takes a block from each of its runs in turn,
/// and goes through each run in a shuffled order. So only one window need be in memory, and where
/// the global batch divides 1024, each run is read by a single rank.
///
/// The last full window and whatever is left over are shuffled together, block by block. For data
/// of under two windows that is everything.
class BlockOrder {
 public:
  static constexpr std::int64_t runs_in_window = 1024;

  /// A `run` of under 2 blocks gives a plain permutation.
  BlockOrder(std::int64_t blocks, std::int64_t run)
      : blocks_(blocks),
        run_(run),
        runs_(run > 1 ? blocks / run : 0),
        windowed_runs_(runs_ < 2 * runs_in_window ? 0
                                                  : (runs_ / runs_in_window - 1) * runs_in_window) {
  }

  // The block at an index of an epoch is found in three steps, with a `permute` between them.

  [[nodiscard]] Shuffled choose_block(const Random& random, std::int64_t index) const {
    if (windowed_runs_ == 0) return {random, index, blocks_};
    if (index >= windowed()) return {random.stream(2), index - windowed(), blocks_ - windowed()};
    return {random.stream(static_cast<std::uint64_t>(3 + place_of(index, 0))),
            index / runs_in_window % run_, run_};
  }

  [[nodiscard]] Shuffled choose_run(const Random& random, std::int64_t index,
                                    std::int64_t block) const {
    if (windowed_runs_ == 0) return {random};
    const std::int64_t place = place_of(index, block);
    return {random.stream(1), place, place < runs_ ? runs_ : 1};  // a short last run stays last
  }

  [[nodiscard]] std::int64_t join(const Random& random, std::int64_t block,
                                  std::int64_t run) const {
    if (windowed_runs_ == 0) return block;
    const auto turned =
        static_cast<std::uint64_t>(run * run_ + block % run_) + (random.bits(0) >> 2U);
    return static_cast<std::int64_t>(turned % static_cast<std::uint64_t>(blocks_));
  }

 private:
  [[nodiscard]] std::int64_t windowed() const { return windowed_runs_ * run_; }

  /// Of the run, among the shuffled ones.
  [[nodiscard]] std::int64_t place_of(std::int64_t index, std::int64_t block) const {
    if (index >= windowed()) return windowed_runs_ + block / run_;
    return index / runs_in_window / run_ * runs_in_window + index % runs_in_window;
  }

  std::int64_t blocks_;
  std::int64_t run_;
  std::int64_t runs_;
  std::int64_t windowed_runs_;
};

/// Turns up to `most_shuffled` indices, each with its epoch's `random`, into blocks. `order_of`
/// points to the BlockOrder of each.
template <class OrderOf>
void shuffle_blocks(std::span<Shuffled> given, const OrderOf& order_of) {
  std::array<Shuffled, most_shuffled> blocks;
  std::array<Shuffled, most_shuffled> runs;
  const std::size_t count = given.size();
  for (std::size_t at = 0; at < count; ++at) {
    blocks[at] = order_of(at)->choose_block(given[at].random, given[at].index);
  }
  permute(std::span(blocks).first(count));
  for (std::size_t at = 0; at < count; ++at) {
    runs[at] = order_of(at)->choose_run(given[at].random, given[at].index, blocks[at].index);
  }
  permute(std::span(runs).first(count));
  for (std::size_t at = 0; at < count; ++at) {
    given[at].index = order_of(at)->join(given[at].random, blocks[at].index, runs[at].index);
  }
}

}  // namespace weft::detail
