#include "weft/data/detail/existing_pack.hpp"

#include "weft/core/detail/manifest.hpp"
#include "weft/core/detail/staging.hpp"
#include "weft/data/detail/formats/vocabulary_file.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

/// Why `packed` is not what these inputs and options would give, if it is not.
std::optional<std::string> difference(const PackManifest& packed, TextSources& sources,
                                      const PackOptions& options) {
  const auto changed = [](std::string_view what, const auto& before, const auto& now) {
    return fmt::format("{} was {}, and is now {}", what, before, now);
  };
  if (packed.tokenizer != name_of(options.tokenizer)) {
    return changed("tokenizer", packed.tokenizer, name_of(options.tokenizer));
  }
  if (packed.document_unit != name_of(options.documents)) {
    return changed("documents", packed.document_unit, name_of(options.documents));
  }
  if (packed.min_count != options.min_count) {
    return changed("min-count", packed.min_count, options.min_count);
  }
  if (options.chunk_size != 0 && packed.layout.chunk_size != options.chunk_size) {
    return changed("chunk-size", packed.layout.chunk_size, options.chunk_size);
  }
  if (packed.sources.size() != sources.size()) {
    return changed("the number of inputs", packed.sources.size(), sources.size());
  }
  for (std::size_t index = 0; index < sources.size(); ++index) {
    if (sources.read(index, [](std::string_view) {}) != packed.sources[index].checksum) {
      return fmt::format("the text of '{}' is not the text that '{}' had",
                         sources.path(index).string(), packed.sources[index].name);
    }
  }
  return std::nullopt;
}

bool is_intact(const fs::path& folder, const PackManifest& packed,
               const std::function<void()>& heartbeat) {
  try {
    read_vocabulary(folder, packed.layout.separator, packed.vocabulary_checksum);
    for (const ChunkRecord& chunk : packed.chunks) {
      ChunkReader(folder / chunk.file, packed.layout).verify(chunk.checksum);
      heartbeat();
    }
    return true;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::damaged && error.kind() != Error::Kind::input) throw;
    return false;
  }
}

ExistingPack to_be_replaced(const fs::path& folder, const PackManifest& packed,
                            std::string reason) {
  std::set<std::string> own_files{vocabulary_name};
  for (const ChunkRecord& chunk : packed.chunks) own_files.insert(chunk.file);
  require_only(folder, own_files);
  return {.reason_to_replace = std::move(reason)};
}

}  // namespace

ExistingPack examine_folder(const fs::path& folder, TextSources sources, const PackOptions& options,
                            const std::function<void()>& heartbeat) {
  recover(folder);
  if (is_vacant(folder)) return {};
  if (!holds_pack(folder)) {
    bad_input("'{}' exists and is not an intact packed folder; remove it, or choose another path",
              folder.string());
  }
  PackManifest packed = read_pack_manifest(folder);
  if (options.overwrite && !sources.can_be_read_twice()) {
    return to_be_replaced(folder, packed, "the input is a pipe, so there was no comparing");
  }
  if (const auto reason = difference(packed, sources, options)) {
    if (options.overwrite) return to_be_replaced(folder, packed, *reason);
    bad_input(
        "'{}' was packed from other data or settings: {}. Go back to those, or start afresh in "
        "another folder; if it is this folder that is wrong, remove it",
        folder.string(), *reason);
  }
  if (is_intact(folder, packed, heartbeat)) return {.reusable = std::move(packed)};
  if (!sources.can_be_read_twice()) {
    damaged("'{}' is damaged; remove it, and pack again", folder.string());
  }
  return to_be_replaced(folder, packed, "it was damaged");
}

}  // namespace weft::detail
