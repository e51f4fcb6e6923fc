#include "weft/core/detail/encoding/manifest.hpp"

#include <algorithm>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/files.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t max_manifest_bytes = std::int64_t{1} << 30U;
constexpr int max_manifest_depth = 16;

// File names need not be UTF-8, but JSON must be.
std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// The JSON library would turn one into a size without a check of its range, and the checksum would
// depend on how it prints them.
bool holds_fraction(const Json& json) {
  return json.is_number_float() ||
         (json.is_structured() && std::any_of(json.begin(), json.end(), holds_fraction));
}

Json parse_manifest(const fs::path& path) {
  try {
    File::open(path, Error::Kind::damaged);  // so that a pipe is not waited for
    return parse_json(read_text(path, max_manifest_bytes), path, {max_manifest_depth});
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::input) throw;
    damaged("{}", error.what());
  }
}

Json read_any_version(const fs::path& folder, const Format& format, std::string_view file_name) {
  const fs::path path = folder / file_name;
  return decode_manifest(
      folder,
      [&] {
        Json contents = parse_manifest(path);
        const std::string stored_checksum = contents.at("checksum");
        contents.erase("checksum");
        if (checksum(dump(contents, -1)) != stored_checksum) {
          damaged("'{}' is damaged or was edited: it fails its checksum", path.string());
        }
        if (const std::string name = contents.at("format"); name != format.name) {
          bad_input("'{}' holds the format '{}', not '{}'; check the path", folder.string(), name,
                    format.name);
        }
        return contents;
      },
      file_name);
}

std::string manifest_text(const fs::path& folder, const Format& format, Json contents) {
  contents["format"] = format.name;
  contents["version"] = format.version;
  contents["checksum"] = checksum(dump(contents, -1));
  std::string text = dump(contents, 1) + '\n';
  if (std::ssize(text) > max_manifest_bytes) {
    bad_input(
        "the manifest in '{}' would take {} bytes, over the limit of {}; use fewer, larger "
        "pieces",
        folder.string(), text.size(), max_manifest_bytes);
  }
  return text;
}

}  // namespace

void write_manifest(const fs::path& folder, const Format& format, Json contents) {
  write_durably(folder / manifest_name, manifest_text(folder, format, std::move(contents)));
}

void replace_manifest(const fs::path& folder, const Format& format, Json contents,
                      std::string_view name) {
  const fs::path partial = partial_path(folder / name);
  write_durably(partial, manifest_text(folder, format, std::move(contents)));
  rename_durably(partial, folder / name);
}

Json read_manifest(const fs::path& folder, const Format& format, std::string_view name) {
  const fs::path path = folder / name;
  Json contents = read_any_version(folder, format, name);
  return decode_manifest(
      folder,
      [&] {
        if (const std::int64_t version = contents.at("version"); version > format.version) {
          bad_input("'{}' has format version {}, but this Weft reads up to {}; upgrade Weft",
                    path.string(), version, format.version);
        }
        for (const auto& [member, value] : contents.items()) {
          if (holds_fraction(value))
            damaged("'{}' is damaged: '{}' has a number that is not whole", path.string(), member);
        }
        return std::move(contents);
      },
      name);
}

bool holds_format(const fs::path& folder, const Format& format) {
  try {
    read_any_version(folder, format, manifest_name);
    return true;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::io) throw;
    return false;
  }
}

void require_only(const fs::path& folder, const std::set<std::string>& own_files) {
  for (const std::string& name : entries_of(folder)) {
    if (name == manifest_name || own_files.contains(name)) continue;
    bad_input("replacing '{}' would delete '{}' in it; move that away, or choose another path",
              folder.string(), name);
  }
}

std::string plain_file_name(const fs::path& folder, const Json& name) {
  std::string text = name;
  if (text.empty() || text.starts_with('.') ||
      text.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    damaged("'{}' is damaged: '{}' is not a plain file name", (folder / manifest_name).string(),
            text);
  }
  return text;
}

}  // namespace weft::detail
