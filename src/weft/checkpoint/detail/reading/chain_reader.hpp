#pragma once

#include <deque>
#include <optional>

#include "weft/checkpoint/detail/reading/shard_reader.hpp"

namespace weft::detail {

/// Reads a chain as one checkpoint: each block from the link that has its piece whole, with the
/// rows of later links laid over it.
class ChainReader final : public BlockReader {
 public:
  ChainReader(const Chain& chain, std::size_t most_open);

  void prepare(const Communicator& ranks, std::span<const ReadTask> tasks) override;
  void open_for(const ReadTask& task) override;
  void read(const ReadTask& task, std::int64_t block, std::byte* target) override;

 private:
  struct OpenPatch {
    ShardReader* link;
    ReadTask values;
    std::vector<std::int64_t> rows;
    std::int64_t cached_block = -1;
    std::vector<std::byte> cache = {};
  };

  OpenPatch open_patch(const ReadTask& task, const Patch& patch);
  void apply(OpenPatch& patch, const ReadTask& task, std::int64_t block, std::byte* target) const;

  std::deque<ShardReader> links_;

  // Of the piece that was last read.
  std::optional<std::string> address_;
  ShardReader* whole_ = nullptr;
  std::vector<OpenPatch> patches_;
};

}  // namespace weft::detail
