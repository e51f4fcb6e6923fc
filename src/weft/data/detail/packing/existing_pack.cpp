#include "weft/data/detail/packing/existing_pack.hpp"

#include "weft/core/detail/io/output/staging.hpp"
#include "weft/data/detail/reading/opening.hpp"
#include "weft/data/detail/reading/verification.hpp"

// The differences are told as text, which is empty if there is none.
namespace weft::detail {
namespace {

namespace fs = std::filesystem;

std::string changed(std::string_view what, const auto& before, const auto& now) {
  return fmt::format("{} was {}, and is now {}", what, before, now);
}

std::string difference(const PackManifest& packed, const PackSettings& settings,
                       std::int64_t chunk_size) {
  const auto in = [](const PackSettings& some, const std::string& key) {
    return some.contains(key) ? some.at(key) : "not set";
  };
  // The tokenizer first, since it decides which others there are.
  std::vector<std::string> keys{"tokenizer"};
  for (const PackSettings* some : {&settings, &packed.settings}) {
    for (const auto& setting : *some) keys.push_back(setting.first);
  }
  for (const std::string& key : keys) {
    if (in(packed.settings, key) != in(settings, key)) {
      return changed(key, in(packed.settings, key), in(settings, key));
    }
  }
  const bool is_same = chunk_size == 0 || packed.chunk_size == chunk_size;
  return is_same ? "" : changed("chunk-size", packed.chunk_size, chunk_size);
}

std::string difference(const std::vector<SourceRecord>& before,
                       const std::vector<SourceRecord>& now) {
  if (before.size() != now.size())
    return changed("the number of inputs", before.size(), now.size());
  for (std::size_t index = 0; index < now.size(); ++index) {
    if (now[index].checksum == before[index].checksum) continue;
    return fmt::format("what is in '{}' is not what was in '{}'", now[index].name,
                       before[index].name);
  }
  return {};
}

bool is_intact(Heartbeat& heartbeat, const fs::path& folder) {
  try {
    verify_catalogue(heartbeat, *open_catalogue(heartbeat.ranks(), {folder}, {}));
    return true;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::damaged) throw;
    return false;
  }
}

[[noreturn]] void refuse_other_pack(const fs::path& folder, const std::string& reason) {
  bad_input(
      "'{}' was packed from other data or settings: {}. Go back to those, or use another folder; "
      "if it is this one that is wrong, move it away. To overwrite it would delete it, and no run "
      "that trained on it could then resume",
      folder.string(), reason);
}

}  // namespace

void require_replaceable_by(const fs::path& folder, const PackManifest& fresh, bool overwrite) {
  require_only_pack(folder);
  if (overwrite) return;
  const PackManifest packed = read_pack_manifest(folder);
  std::string reason = difference(packed, fresh.settings, 0);
  if (reason.empty()) reason = difference(packed.sources, fresh.sources);
  if (!reason.empty()) refuse_other_pack(folder, reason);
}

ExistingPack examine_folder(Heartbeat& heartbeat, const fs::path& folder, PackSource& source,
                            const PackOptions& options) {
  const Communicator& ranks = heartbeat.ranks();
  std::optional<PackManifest> packed;
  ranks.on_first_rank([&] {
    recover(folder);
    if (is_vacant(folder)) return;
    require_pack(folder);
    packed = read_pack_manifest(folder);
  });
  if (!ranks.any(packed.has_value())) return {};

  std::string reason = "the input is a pipe, so there was no comparing";
  if (!options.overwrite || source.can_be_read_twice()) {
    reason =
        ranks.broadcast(packed ? difference(*packed, source.settings(), options.chunk_size) : "");
  }
  if (reason.empty()) {
    const std::vector<SourceRecord> sources = source.checksum_inputs();
    reason = ranks.broadcast(packed ? difference(packed->sources, sources) : "");
  }
  if (reason.empty() && is_intact(heartbeat, folder)) return {.is_reusable = true};

  ranks.on_first_rank([&] {
    if (!reason.empty() && !options.overwrite) refuse_other_pack(folder, reason);
    if (reason.empty() && !source.can_be_read_twice()) {
      damaged("'{}' is damaged; move it away, and pack again", folder.string());
    }
    require_only_pack(folder);
  });
  return {.reason_to_replace = reason.empty() ? "it was damaged" : reason};
}

}  // namespace weft::detail
