#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "weft/data/detail/formats/litpkds.hpp"

// What a packed folder's manifest says. docs/formats.md specifies it.
namespace weft::detail {

/// Ids are stored as 32-bit integers, and one is the separator.
inline constexpr std::int64_t max_distinct_tokens = (std::int64_t{1} << 31U) - 2;

struct SourceRecord {
  std::string name;
  std::string checksum;  ///< Of its text as TextReader gives it.
};

struct PackManifest {
  std::string tokenizer;
  std::string document_unit;
  std::int64_t min_count = 0;
  std::vector<SourceRecord> sources;

  std::int64_t tokens = 0;
  std::int64_t documents = 0;
  ChunkLayout layout;
  std::vector<ChunkRecord> chunks;
  std::string vocabulary_checksum;
  std::string fingerprint;
};

bool holds_pack(const std::filesystem::path& folder);

void write_pack_manifest(const std::filesystem::path& folder, const PackManifest& manifest);

/// The result is consistent: it lists just enough chunks for its tokens.
PackManifest read_pack_manifest(const std::filesystem::path& folder);

}  // namespace weft::detail
