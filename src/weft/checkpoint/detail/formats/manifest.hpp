#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "weft/state/detail/contents.hpp"

// What a checkpoint's manifest.json says. docs/formats.md specifies it.
namespace weft::detail {

struct FileRecord {
  std::int64_t bytes = 0;
  std::int64_t header_bytes = 0;  ///< An index file is all header.
  std::string header_checksum;
};

struct Manifest {
  std::int64_t version = 0;
  std::int64_t ranks = 0;
  std::int64_t block_bytes = 0;
  int index_files = 0;
  SharedValues values = {};
  std::map<std::string, FileRecord> files = {};
};

/// As JSON, which tells any two values apart but for NaNs.
std::string text_of(const CommonValue& value);

nlohmann::json common_as_json(const std::map<std::string, CommonValue>& common);
std::map<std::string, CommonValue> common_from_json(const nlohmann::json& json);

/// Throws unless `folder` is vacant, or holds a checkpoint and nothing else.
void require_replaceable(const std::filesystem::path& folder);

void write_checkpoint_manifest(const std::filesystem::path& folder, const Manifest& manifest);

/// The text of the manifest, once it has passed its checksum.
std::string read_checkpoint_manifest(const std::filesystem::path& folder);
Manifest parse_checkpoint_manifest(const std::filesystem::path& folder, const std::string& text);

}  // namespace weft::detail
