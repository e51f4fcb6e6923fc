#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "weft/state/sharded_tensor.hpp"

// What a checkpoint's manifest says, and its JSON form. docs/formats.md specifies it.
namespace weft::detail {

struct StoredPiece {
  Box box;
  std::string file = {};
  std::int64_t position = 0;                ///< Of its first byte, from the start of the file.
  std::vector<std::string> checksums = {};  ///< One for each block of its bytes.
};

struct StoredTensor {
  ElementType type = ElementType::f32;
  Shape shape;
  std::vector<StoredPiece> pieces = {};
};

struct StoredFile {
  std::int64_t bytes = 0;
  std::int64_t header_bytes = 0;
  std::string header_checksum;
};

struct CheckpointIndex {
  std::int64_t block_bytes = std::int64_t{1} << 20U;
  std::map<std::string, std::string> settings;
  std::map<std::string, std::int64_t> counters;
  std::map<std::string, StoredFile> files;
  std::map<std::string, StoredTensor> tensors;
};

/// For passing an index between ranks.
std::string serialise(const CheckpointIndex& index);
CheckpointIndex deserialise_index(const std::string& bytes);

/// Throws unless `folder` is vacant, or holds a checkpoint and nothing else.
void require_replaceable(const std::filesystem::path& folder);

void write_index(const std::filesystem::path& folder, const CheckpointIndex& index);

/// The result is consistent: its pieces cover their tensors and lie within their files.
CheckpointIndex read_index(const std::filesystem::path& folder);

}  // namespace weft::detail
