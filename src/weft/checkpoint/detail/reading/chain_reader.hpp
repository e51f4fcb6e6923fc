#pragma once

#include <deque>
#include <optional>

#include "weft/checkpoint/detail/reading/shard_reader.hpp"

namespace weft::detail {

/// Consecutive rows of a piece that are stored one after another.
struct RowRun {
  std::int64_t row;
  std::int64_t stored_row;
  std::int64_t count;
};

/// Reads a chain as one checkpoint: each block from the link that has its piece whole, with the
/// rows of later links laid over it.
class ChainReader final : public BlockReader {
 public:
  ChainReader(const Chain& chain, std::size_t most_open);

  void prepare(const Communicator& ranks, std::span<const ReadTask> tasks) override;
  void open_for(const ReadTask& task) override;
  void read(const ReadTask& task, std::int64_t block, std::byte* target) override;

 private:
  /// Stored rows that are still in the piece.
  struct Source {
    ShardReader* link;
    ReadTask values;
    std::vector<RowRun> runs;
    std::int64_t cached_block = -1;
    std::vector<std::byte> cache = {};
  };

  void open_patches(const ReadTask& task, const PieceHistory& history);
  std::vector<std::int64_t> read_rows(const ReadTask& task, const Patch& patch,
                                      const Location& list, Segment allowed);
  void copy_runs(Source& source, const ReadTask& task, std::int64_t block, std::byte* target) const;

  std::deque<ShardReader> links_;

  // Of the piece that was last read.
  std::optional<std::string> address_;
  ShardReader* whole_ = nullptr;  // null if rows have come or gone; then it is the first source
  std::vector<Source> sources_;
};

}  // namespace weft::detail
