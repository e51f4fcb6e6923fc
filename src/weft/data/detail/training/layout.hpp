#pragma once

#include <cstdint>

#include "weft/core/detail/arithmetic.hpp"

namespace weft::detail {

/// Where one `cu_seqlens` lies among those of a batch.
struct SequenceList {
  std::int64_t first = 0;
  std::int64_t sequences = 0;
  std::int64_t longest = 0;
};

/// Where the arrays of a TrainingBatch lie, in *words* of 64 bits from the batch's first token. All
/// share one block with the tokens, so that one copy moves them and one owner keeps them.
struct TrainingLayout {
  TrainingLayout(std::int64_t rows, std::int64_t block_size, std::int64_t microbatches) {
    const auto take = [&](std::int64_t bytes) {
      const std::int64_t start = words;
      words += divide_up(bytes, 256) * 32;  // as aligned as the block, for vector loads
      return start;
    };
    const std::int64_t count = rows * (block_size - 1);
    take(8 * rows * block_size);
    lists = take(std::int64_t{sizeof(SequenceList)} * (1 + microbatches));
    inputs = take(8 * count);
    targets = take(8 * count);
    position_ids = take(8 * count);
    loss_mask = take(4 * count);
    cu_seqlens = take(4 * (count + 1 + (microbatches > 0 ? count + microbatches : 0)));
  }

  std::int64_t words = 0;
  std::int64_t lists = 0;  ///< That of the whole batch, and then that of each microbatch.
  std::int64_t inputs = 0;
  std::int64_t targets = 0;
  std::int64_t position_ids = 0;
  std::int64_t loss_mask = 0;
  std::int64_t cu_seqlens = 0;  ///< Last, since most of its room is seldom used.
};

}  // namespace weft::detail
