#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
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

/// The checkpoint that an increment follows, which lies beside it.
struct ParentLink {
  std::string name;
  std::string checksum;  ///< Of its manifest.
};

struct Manifest {
  std::int64_t version = 0;  ///< As it was read. What is written has the lowest that will do.
  std::int64_t ranks = 0;
  std::int64_t block_bytes = 0;
  int index_files = 0;
  SharedValues values = {};
  std::map<std::string, FileRecord> files = {};
  std::optional<ParentLink> parent = std::nullopt;
};

/// An increment has the changes to a tensor's rows as tensors, under its key and these endings.
inline constexpr std::string_view changed_rows_suffix = "/changed_rows";
inline constexpr std::string_view changed_values_suffix = "/changed_values";
inline constexpr std::string_view removed_rows_suffix = "/removed_rows";
inline constexpr std::string_view inserted_rows_suffix = "/inserted_rows";

/// As JSON, which tells any two values apart but for NaNs.
std::string text_of(const CommonValue& value);

nlohmann::json common_as_json(const std::map<std::string, CommonValue>& common);
std::map<std::string, CommonValue> common_from_json(const nlohmann::json& json);

/// Throws unless `folder` is vacant, or holds a checkpoint and nothing else.
void require_replaceable(const std::filesystem::path& folder);

void write_checkpoint_manifest(const std::filesystem::path& folder, const Manifest& manifest);

/// The same where no staged folder hides it until it is whole.
void replace_checkpoint_manifest(const std::filesystem::path& folder, const Manifest& manifest);

/// The text that `read_checkpoint_manifest` would give. Its checksum is the one that the manifest
/// carries, and so stands for every byte of the checkpoint.
std::string text_of(const Manifest& manifest);

/// The text of the manifest, once it has passed its checksum.
std::string read_checkpoint_manifest(const std::filesystem::path& folder);
Manifest parse_checkpoint_manifest(const std::filesystem::path& folder, const std::string& text);

}  // namespace weft::detail
