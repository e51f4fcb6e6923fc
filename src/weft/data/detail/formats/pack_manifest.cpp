#include "weft/data/detail/formats/pack_manifest.hpp"

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/manifest.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr Format pack_format{"weft-tokens", 1};

PackManifest decode_pack(const fs::path& folder, const Json& json) {
  PackManifest manifest;
  json.at("tokenizer").get_to(manifest.tokenizer);
  json.at("document_unit").get_to(manifest.document_unit);
  json.at("min_count").get_to(manifest.min_count);
  json.at("tokens").get_to(manifest.tokens);
  json.at("documents").get_to(manifest.documents);
  json.at("chunk_size").get_to(manifest.layout.chunk_size);
  json.at("separator").get_to(manifest.layout.separator);
  json.at("vocabulary_checksum").get_to(manifest.vocabulary_checksum);
  json.at("fingerprint").get_to(manifest.fingerprint);
  for (const Json& source : json.at("sources")) {
    manifest.sources.push_back({source.at("name"), source.at("checksum")});
  }
  for (const Json& chunk : json.at("chunks")) {
    manifest.chunks.push_back({plain_file_name(folder, chunk.at("file")), chunk.at("checksum")});
  }
  return manifest;
}

}  // namespace

bool holds_pack(const fs::path& folder) {
  return holds_format(folder, pack_format);
}

void write_pack_manifest(const fs::path& folder, const PackManifest& manifest) {
  Json json{{"tokenizer", manifest.tokenizer},
            {"document_unit", manifest.document_unit},
            {"min_count", manifest.min_count},
            {"tokens", manifest.tokens},
            {"documents", manifest.documents},
            {"dtype", name_of(manifest.layout.type())},
            {"chunk_size", manifest.layout.chunk_size},
            {"separator", manifest.layout.separator},
            {"vocabulary_checksum", manifest.vocabulary_checksum},
            {"fingerprint", manifest.fingerprint}};
  for (const SourceRecord& source : manifest.sources) {
    json["sources"].push_back({{"name", source.name}, {"checksum", source.checksum}});
  }
  for (const ChunkRecord& chunk : manifest.chunks) {
    json["chunks"].push_back({{"file", chunk.file}, {"checksum", chunk.checksum}});
  }
  write_manifest(folder, pack_format, std::move(json));
}

PackManifest read_pack_manifest(const fs::path& folder) {
  if (!path_exists(folder / manifest_name)) {
    bad_input("'{}' is not a packed folder: it has no {}. Make one with 'weft data pack'",
              folder.string(), manifest_name);
  }
  const Json json = read_manifest(folder, pack_format);
  PackManifest manifest = decode_manifest(folder, [&] { return decode_pack(folder, json); });
  const ChunkLayout& layout = manifest.layout;
  if (layout.separator < 1 || layout.separator > max_distinct_tokens || layout.chunk_size < 1 ||
      layout.chunk_size > max_chunk_size || manifest.tokens < 1 ||
      std::ssize(manifest.chunks) != divide_up(manifest.tokens, layout.chunk_size)) {
    damaged("'{}' is damaged: {} chunks of {} do not hold {} tokens with ids up to {}",
            (folder / manifest_name).string(), manifest.chunks.size(), layout.chunk_size,
            manifest.tokens, layout.separator);
  }
  return manifest;
}

}  // namespace weft::detail
