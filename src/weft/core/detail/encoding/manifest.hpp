#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include "weft/core/detail/encoding/json.hpp"
#include "weft/core/detail/fail.hpp"

// Every stored folder has a manifest.json that names its format and version and carries its own
// checksum. That is taken over the values, not the bytes, so an editor may reformat the file.
namespace weft::detail {

inline constexpr std::string_view manifest_name = "manifest.json";

struct Format {
  std::string_view name;
  int version;  ///< The one that is written, and the newest that is read.
};

/// Writes and syncs `folder`'s manifest.
void write_manifest(const std::filesystem::path& folder, const Format& format, Json contents);

/// The same in a folder that others may be reading: it appears whole, in place of any before it.
void replace_manifest(const std::filesystem::path& folder, const Format& format, Json contents,
                      std::string_view name = manifest_name);

/// Reads `folder`'s manifest, and checks its format, version and checksum.
Json read_manifest(const std::filesystem::path& folder, const Format& format,
                   std::string_view name = manifest_name);

/// Whether `folder` has an intact manifest of this format, in any version. Nothing else is ever
/// replaced.
bool holds_format(const std::filesystem::path& folder, const Format& format);

/// Throws unless `folder` holds nothing but its manifest and `own_files`, and so may be replaced.
void require_only(const std::filesystem::path& folder, const std::set<std::string>& own_files);

/// Runs `decode`, and reports a field that it finds missing or mistyped as damage to the manifest.
template <class Decode>
auto decode_manifest(const std::filesystem::path& folder, Decode decode,
                     std::string_view name = manifest_name) {
  try {
    return decode();
  } catch (const Json::exception& error) {
    damaged("'{}' is damaged: {}", (folder / name).string(), error.what());
  }
}

/// A file name taken from `folder`'s manifest. One that could lead out of the folder is damage.
std::string plain_file_name(const std::filesystem::path& folder, const Json& name);

}  // namespace weft::detail
