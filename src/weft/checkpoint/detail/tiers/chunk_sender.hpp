#pragma once

#include <deque>

#include "weft/checkpoint/detail/reading/chain.hpp"
#include "weft/checkpoint/detail/saving/shard_writer.hpp"
#include "weft/comm/detail/calls/transport.hpp"

namespace weft::detail {

/// Sends one rank the chunks of files that it has asked for, in order: all at once from a snapshot,
/// and else a few at a time. Local.
class ChunkSender {
 public:
  /// `request` has each chunk's file, offset and bytes. `snapshot` may be null.
  ChunkSender(int receiver, Decoder request, const Snapshot* snapshot);

  [[nodiscard]] bool has_ended() const { return wanted_.empty() && sent_.empty(); }

  /// Returns whether anything moved. After a failure to read, it sends what its buffers hold.
  bool advance(Transport& transport, const std::filesystem::path& folder, DeferredFailure& failure);

 private:
  struct Chunk {
    FileRange range;
    std::shared_ptr<const std::byte> image;  ///< Of the whole file, if a snapshot has it.
    std::vector<std::byte> buffer = {};
    std::unique_ptr<Pending> request = nullptr;
  };

  int receiver_;
  std::deque<Chunk> wanted_;
  std::deque<Chunk> sent_;
  std::vector<std::byte> spare_;
};

}  // namespace weft::detail
