#include "weft/data/detail/formats/pack_manifest.hpp"

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/manifest.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/data/detail/formats/litpkds.hpp"
#include "weft/data/detail/formats/vocabulary_file.hpp"
#include "weft/data/detail/records/record_files.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr Format pack_format{"weft-tokens", 2};

Json or_null(std::optional<std::int64_t> value) {
  return value ? Json(*value) : Json();
}

std::optional<std::int64_t> unless_null(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.get<std::int64_t>());
}

std::vector<ChunkRecord> decode_chunks(const fs::path& folder, const Json& list) {
  std::vector<ChunkRecord> chunks;
  for (const Json& chunk : list)
    chunks.push_back({plain_file_name(folder, chunk.at("file")), chunk.at("checksum")});
  return chunks;
}

Json encode_chunks(const std::vector<ChunkRecord>& chunks) {
  Json list = Json::array();
  for (const ChunkRecord& chunk : chunks)
    list.push_back({{"file", chunk.file}, {"checksum", chunk.checksum}});
  return list;
}

PackManifest decode_pack(const fs::path& folder, const Json& json) {
  PackManifest manifest;
  json.at("settings").get_to(manifest.settings);
  json.at("tokens").get_to(manifest.tokens);
  json.at("id_count").get_to(manifest.id_count);
  manifest.separator = unless_null(json.at("separator"));
  manifest.documents = unless_null(json.at("documents"));
  json.at("chunk_size").get_to(manifest.chunk_size);
  json.at("vocabulary_checksum").get_to(manifest.vocabulary_checksum);
  json.at("fingerprint").get_to(manifest.fingerprint);
  for (const Json& source : json.at("sources")) {
    manifest.sources.push_back({source.at("name"), source.at("checksum")});
  }
  manifest.chunks = decode_chunks(folder, json.at("chunks"));
  if (json.at("version") == 1) return manifest;
  json.at("row_length").get_to(manifest.row_length);
  manifest.masks = decode_chunks(folder, json.at("masks"));
  return manifest;
}

}  // namespace

bool claims_to_be_pack(const fs::path& folder) {
  readable_path(folder);  // which finishes a commit
  if (path_exists(folder / record_chunk_name(0))) {
    bad_input(
        "'{}' holds records, and not text or tokens; serve them with a RecordLoader, or check the "
        "path",
        folder.string());
  }
  return path_exists(folder / manifest_name) &&
         (path_exists(folder / chunk_name("chunk", 0)) || holds_format(folder, pack_format));
}

void write_pack_manifest(const fs::path& folder, const PackManifest& manifest) {
  Json json{{"settings", manifest.settings},
            {"tokens", manifest.tokens},
            {"id_count", manifest.id_count},
            {"separator", or_null(manifest.separator)},
            {"documents", or_null(manifest.documents)},
            {"dtype", name_of(chunk_type_for(manifest.id_count))},
            {"chunk_size", manifest.chunk_size},
            {"vocabulary_checksum", manifest.vocabulary_checksum},
            {"fingerprint", manifest.fingerprint}};
  for (const SourceRecord& source : manifest.sources) {
    json["sources"].push_back({{"name", source.name}, {"checksum", source.checksum}});
  }
  json["chunks"] = encode_chunks(manifest.chunks);
  // The oldest version that will do, so that earlier releases read what they can.
  const bool needs_second = manifest.row_length > 0 || !manifest.masks.empty();
  if (needs_second) {
    json["row_length"] = manifest.row_length;
    json["masks"] = encode_chunks(manifest.masks);
  }
  write_manifest(folder, {pack_format.name, needs_second ? 2 : 1}, std::move(json));
}

PackManifest read_pack_manifest(const fs::path& folder) {
  const Json json = read_manifest(folder, pack_format);
  PackManifest manifest = decode_manifest(folder, [&] { return decode_pack(folder, json); });
  const auto is_within = [](std::int64_t value, std::int64_t least, std::int64_t most) {
    return value >= least && value <= most;
  };
  if (manifest.id_count < 1 ||
      !is_within(manifest.separator.value_or(0), 0, manifest.id_count - 1) ||
      !is_within(manifest.chunk_size, 1, max_chunk_size) ||
      !is_within(manifest.tokens, 1, max_file_tokens) ||
      !is_within(manifest.documents.value_or(0), 0, manifest.tokens) ||
      !is_within(manifest.row_length, 0, INT32_MAX) ||
      (manifest.row_length > 0 &&
       (!manifest.separator || manifest.tokens % manifest.row_length != 0)) ||
      (!manifest.masks.empty() && manifest.masks.size() != manifest.chunks.size()) ||
      !manifest.settings.contains("tokenizer") ||
      std::ssize(manifest.chunks) != divide_up(manifest.tokens, manifest.chunk_size)) {
    damaged("'{}' is damaged: {} chunks of {} do not fit {} tokens with {} ids",
            (folder / manifest_name).string(), manifest.chunks.size(), manifest.chunk_size,
            manifest.tokens, manifest.id_count);
  }
  return manifest;
}

std::string_view lexicon_file_of(std::string_view tokenizer) {
  if (tokenizer == "words" || tokenizer == "whitespace") return vocabulary_name;
  return tokenizer == "bpe" ? tokenizer_name : "";
}

void require_pack(const fs::path& folder) {
  if (holds_format(folder, pack_format)) return;
  bad_input("'{}' exists and is not an intact packed folder; write elsewhere, or move it away",
            folder.string());
}

void require_only_pack(const fs::path& folder) {
  if (is_vacant(folder)) return;
  require_pack(folder);
  const PackManifest manifest = read_pack_manifest(folder);
  std::set own_files{std::string(lexicon_file_of(manifest.settings.at("tokenizer")))};
  for (const ChunkRecord& chunk : manifest.chunks) own_files.insert(chunk.file);
  for (const ChunkRecord& mask : manifest.masks) own_files.insert(mask.file);
  require_only(folder, own_files);
}

}  // namespace weft::detail
