#include "weft/checkpoint/detail/formats/manifest.hpp"

#include <charconv>
#include <cmath>

#include "weft/core/detail/encoding/manifest.hpp"
#include "weft/core/detail/io/output/staging.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr Format checkpoint_format{"weft-checkpoint", 2};
constexpr std::int64_t max_block_bytes = std::int64_t{64} << 20U;

// Floats are text: JSON has none that are not finite, and its printers choose different digits.
Json encode(const CommonValue& value) {
  if (const double* const number = std::get_if<double>(&value))
    return {{"float", std::isnan(*number) ? "nan" : fmt::format("{}", *number)}};
  return std::visit([](const auto& held) { return Json(held); }, value);
}

CommonValue decode_value(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_string()) return json.get<std::string>();
  const std::string text = json.at("float");
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    damaged("a common value is damaged: '{:.50}' is not a float", text);
  return number;
}

Manifest decode(const fs::path& folder, const Json& json) {
  Manifest manifest{
      json.at("version"), json.at("ranks"), json.at("block_bytes"), json.at("index_files"), {}, {}};
  json.at("settings").get_to(manifest.values.settings);
  manifest.values.common = common_from_json(json.at("common"));
  if (manifest.version >= 2) {
    const Json& parent = json.at("parent");
    manifest.parent = {plain_file_name(folder, parent.at("name")), parent.at("checksum")};
  }
  bool is_sound = manifest.block_bytes > 0 && manifest.block_bytes % 16 == 0 &&
                  manifest.block_bytes <= max_block_bytes && manifest.index_files > 0;
  for (const auto& [name, entry] : json.at("files").items()) {
    const FileRecord file{entry.at("bytes"), entry.at("header_bytes"), entry.at("header_checksum")};
    is_sound = is_sound && file.header_bytes >= 0 && file.header_bytes <= file.bytes;
    manifest.files[plain_file_name(folder, name)] = file;
  }
  if (!is_sound || manifest.index_files > std::ssize(manifest.files)) {
    damaged("'{}' is damaged: a size in it is out of range", (folder / manifest_name).string());
  }
  return manifest;
}

Json json_of(const Manifest& manifest) {
  Json json{{"format", checkpoint_format.name},
            {"version", manifest.parent ? 2 : 1},
            {"ranks", manifest.ranks},
            {"block_bytes", manifest.block_bytes},
            {"index_files", manifest.index_files},
            {"settings", manifest.values.settings},
            {"common", common_as_json(manifest.values.common)},
            {"files", Json::object()}};
  for (const auto& [name, file] : manifest.files) {
    json["files"][name] = {{"bytes", file.bytes},
                           {"header_bytes", file.header_bytes},
                           {"header_checksum", file.header_checksum}};
  }
  if (manifest.parent)
    json["parent"] = {{"name", manifest.parent->name}, {"checksum", manifest.parent->checksum}};
  return json;
}

}  // namespace

std::string text_of(const CommonValue& value) {
  const double* const number = std::get_if<double>(&value);
  if (number != nullptr && std::isfinite(*number)) return Json(*number).dump();
  return encode(value).dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json common_as_json(const std::map<std::string, CommonValue>& common) {
  Json json = Json::object();
  for (const auto& [key, value] : common) json[key] = encode(value);
  return json;
}

std::map<std::string, CommonValue> common_from_json(const Json& json) {
  std::map<std::string, CommonValue> common;
  for (const auto& [key, value] : json.items()) common[key] = decode_value(value);
  return common;
}

void require_replaceable(const fs::path& folder) {
  if (is_vacant(folder)) return;
  if (!holds_format(folder, checkpoint_format)) {
    bad_input("'{}' exists and is not a checkpoint; choose another path, or move it away",
              folder.string());
  }
  std::set<std::string> own_files;
  for (const auto& entry :
       parse_checkpoint_manifest(folder, read_checkpoint_manifest(folder)).files) {
    own_files.insert(entry.first);
  }
  require_only(folder, own_files);
}

void write_checkpoint_manifest(const fs::path& folder, const Manifest& manifest) {
  const Json json = json_of(manifest);
  write_manifest(folder, {checkpoint_format.name, json.at("version")}, json);
}

void replace_checkpoint_manifest(const fs::path& folder, const Manifest& manifest) {
  const Json json = json_of(manifest);
  replace_manifest(folder, {checkpoint_format.name, json.at("version")}, json);
}

std::string text_of(const Manifest& manifest) {
  return json_of(manifest).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string read_checkpoint_manifest(const fs::path& folder) {
  return read_manifest(folder, checkpoint_format).dump();
}

Manifest parse_checkpoint_manifest(const fs::path& folder, const std::string& text) {
  return decode_manifest(folder, [&] { return decode(folder, Json::parse(text)); });
}

}  // namespace weft::detail
