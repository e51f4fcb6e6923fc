#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/checkpoint/detail/formats/index.hpp"
#include "weft/core/detail/file.hpp"

namespace weft::detail {

/// Reads any box of a stored tensor from the pieces that overlap it. It opens only their files,
/// reads only the blocks that it needs, and verifies each.
class BoxReader {
 public:
  BoxReader(std::filesystem::path folder, const CheckpointIndex& index);

  /// Fills `target` with the box in row-major order.
  void read(const std::string& key, const Box& box, std::byte* target);

 private:
  void select(const std::string& key, const StoredPiece& piece, std::int64_t bytes);
  void open(const std::string& name);
  void read_bytes(std::int64_t offset, std::span<std::byte> target);
  void read_block(std::int64_t block, std::span<std::byte> target);

  std::filesystem::path folder_;
  const CheckpointIndex& index_;
  std::optional<File> file_;

  const StoredPiece* piece_ = nullptr;
  std::string key_;
  std::int64_t piece_bytes_ = 0;

  // The last block of which only a part was wanted; the next read usually goes on in it.
  std::vector<std::byte> cached_;
  std::int64_t cached_block_ = -1;
};

}  // namespace weft::detail
