#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What a packed folder's manifest says. docs/formats.md specifies it.
namespace weft::detail {

inline constexpr const char* tokenizer_name = "tokenizer.json";

struct SourceRecord {
  std::string name;
  std::string checksum;
};

struct ChunkRecord {
  std::string file;
  std::string checksum;  ///< Of the whole file.
};

/// The options that decide the ids, by their names on the command line.
using PackSettings = std::map<std::string, std::string>;

struct PackManifest {
  PackSettings settings;
  std::vector<SourceRecord> sources;

  std::int64_t tokens = 0;
  std::int64_t id_count = 0;
  std::optional<std::int64_t> separator;
  std::optional<std::int64_t> documents;
  std::int64_t chunk_size = 0;
  std::vector<ChunkRecord> chunks;
  std::string vocabulary_checksum;  ///< Empty if the ids came from files that have none.
  std::string fingerprint;

  // Only version 2 has these.
  std::int64_t row_length = 0;     ///< Above 0 if documents lie whole in rows.
  std::vector<ChunkRecord> masks;  ///< None, or the loss mask of each chunk.
};

/// Whether the folder has a manifest, sound or not, that is not plainly some other program's.
/// Throws for a folder of records.
bool claims_to_be_pack(const std::filesystem::path& folder);

/// Throws unless it has a sound one.
void require_pack(const std::filesystem::path& folder);

void write_pack_manifest(const std::filesystem::path& folder, const PackManifest& manifest);

/// The result is consistent: it lists just enough chunks for its tokens.
PackManifest read_pack_manifest(const std::filesystem::path& folder);

/// The name of the file that says what a tokenizer's ids mean; empty if it needs none.
std::string_view lexicon_file_of(std::string_view tokenizer);

/// Throws unless the folder is vacant, or holds nothing but what its manifest lists.
void require_only_pack(const std::filesystem::path& folder);

}  // namespace weft::detail
